"""Questions within a standing perimeter.

`enclosure` walks back from a target through every write whose contents can have reached it. `closing` says which of
those writes a perimeter closes, `feeds` what each one read, `hazards` what else may have changed a table, and `outside`
whether the source may reach a point of entry.

    enclosure(graph, find_standing(graph, "risk"), sources, target, look)
"""
