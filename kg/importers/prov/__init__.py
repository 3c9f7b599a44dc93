"""RDF from other catalogs: our own exports, and foreign PROV-O."""
