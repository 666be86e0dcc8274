"""Each method's parameters as fields, made from its dataclass."""

from dataclasses import fields
from typing import Any

from magicgui.widgets import CheckBox, ComboBox, Container, SpinBox, Widget

from ...api.choices import DEFAULT_METHOD, METHODS
from .parts import folded, form, number


def _parameter(item: Any) -> Widget:
    """The widget for one field of a method's dataclass."""
    label, limits, default = item.name.replace("_", " ").capitalize(), item.metadata, item.default
    widget: Any
    if limits["choices"]:
        widget = ComboBox(
            label=label, tooltip=limits["help"], choices=limits["choices"], value=default
        )
    elif isinstance(default, bool):
        widget = CheckBox(text=label, tooltip=limits["help"], value=default)
    elif isinstance(default, int):
        widget = SpinBox(
            label=label,
            tooltip=limits["help"],
            min=limits["low"],
            max=limits["high"],
            value=default,
        )
    else:
        widget = number(
            label,
            limits["help"],
            default,
            limits["low"],
            limits["high"],
            6 if 0 < limits["low"] < 0.001 else 3,
        )
    widget.name = item.name
    return widget


class ParameterForms:
    """A folded section. Forms are made when first needed, so that the panel opens quickly."""

    def __init__(self) -> None:
        self._forms: dict[str, Container] = {}
        self._method = DEFAULT_METHOD
        self.section = folded("The method's parameters")
        self.section.toggled.connect(lambda _: self.follow(self._method))

    def of(self, method: str) -> Container:
        """A method's form."""
        if method not in self._forms:
            self._forms[method] = form(*map(_parameter, fields(METHODS[method].parameters)))
            self.section.addWidget(self._forms[method].native)
        return self._forms[method]

    def edited(self, method: str) -> dict[str, Any]:
        """The parameters that the user changed. Training chooses the others to suit its task."""
        values = self.of(method).asdict()
        defaults = fields(METHODS[method].parameters)
        return {one.name: values[one.name] for one in defaults if values[one.name] != one.default}

    def follow(self, method: str) -> None:
        """Show this method's form."""
        self._method = method
        if self.section.isExpanded():
            shown = self.of(method)
            for one in self._forms.values():
                one.native.setVisible(one is shown)
            self.section.content().setMaximumHeight(self.section.content().sizeHint().height())
