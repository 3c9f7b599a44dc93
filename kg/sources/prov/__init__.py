"""PROV-O and DCAT from other catalogs. What they say is a claim, so it becomes what a harvest declares."""
