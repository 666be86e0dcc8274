"""The napari plugin: reader, writer, samples, layer functions and the panel."""
