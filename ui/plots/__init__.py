"""The pyqtgraph plots. Import the plots themselves only once `library.load()` has succeeded."""
