"""Questions within a standing perimeter.

`enclosure` walks back from a target through every write whose contents can have reached it. `looks` says which
writes those are, `closing` which of them a perimeter closes, and `origins` where each got its contents: from its
`feeds`, across `renames`, or through `views` whose tables changed their `layouts`. `hazards` says what else may have
changed a table, and `outside` whether the source may reach a point of entry.

    enclosure(graph, find_standing(graph, "risk"), sources, target, look)
"""
