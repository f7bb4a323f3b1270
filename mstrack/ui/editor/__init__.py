"""The browser editor for annotation projects."""
