"""PROV-O from other catalogs. What it says is a claim, so it becomes declared assertions of a harvest."""
