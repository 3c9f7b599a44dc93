"""The runs that `kg run` seals. `kg.recorder` makes their documents, so this source reads no file."""

KIND = "sealed-command"
