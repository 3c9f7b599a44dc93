"""The words and pictures that the terminal, the explorer and the dossier share."""
