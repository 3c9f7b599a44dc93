"""`kg dossier`: all that is known, and not known, of where one dataset, snapshot or column came from."""
