"""PostgreSQL's jsonlog and csvlog, with the rows of pgaudit."""
