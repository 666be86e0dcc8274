"""Which layers a run takes."""

from typing import Any

from . import viewing
from .parts import Chooser


class LayerChoice:
    """Follows the selection in napari's list of layers.

    A selected result stands for its source, so that a second Run does not enlarge the first one's
    output. To go on from a result, the user chooses it in this list.
    """

    def __init__(self, viewer: Any) -> None:
        self._viewer = viewer
        self.chooser = Chooser(
            "Layers", "What to work on. Select several in napari's list of layers to run them all."
        )
        self.chosen: list[Any] = []
        self._selection: set[Any] = set()
        self.chooser.changed.connect(self._picked)

    def _picked(self) -> None:
        self.chosen = list(self.chooser.value or ())

    def follow(self) -> None:
        """Take up any change of the viewer's layers or its selection."""
        images, selection = viewing.images(self._viewer), self._viewer.layers.selection
        self.chosen = [layer for layer in self.chosen if layer in images]
        present = {layer.unique_id for layer in images}
        selected = [layer for layer in images if layer in selection]
        sources = {viewing.source_of(layer) for layer in selected} & present
        own = {one.unique_id for one in selected if viewing.source_of(one) not in present}
        fresh = own or not sources <= {layer.unique_id for layer in self.chosen}
        if fresh and {layer.unique_id for layer in selected} != self._selection:
            self.chosen = [layer for layer in images if layer.unique_id in sources | own]
        self.chosen = self.chosen or [one for one in images if not viewing.source_of(one)][-1:]
        self._selection = {layer.unique_id for layer in selected}

    def keep(self) -> None:
        """Stay with the chosen layers, although the panel itself has just selected others."""
        selection = self._viewer.layers.selection
        self._selection = {
            one.unique_id for one in viewing.images(self._viewer) if one in selection
        }

    def show(self, layers: list[Any], results: list[Any]) -> None:
        """List the layers that a run would take first, then the last results, then each layer."""
        entries = {viewing.describe(layers): layers} if layers[1:] else {}
        if results[1:] and results != layers:
            entries[f"The last {len(results)} results"] = results
        entries |= {layer.name: [layer] for layer in viewing.images(self._viewer)}
        self.chooser.offer(entries, layers)
