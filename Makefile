PYTHON ?= python3
VENV ?= .venv
BIN := $(VENV)/bin
KG := $(BIN)/kg --store .demo

# Shows a command as a user would type it, and runs it.
show = @printf '\n$$ kg %s\n' '$(1)'; $(KG) $(1)

# The Java servers that `make interop` tests, and the Maven artifacts that each one needs.
STORES ?= fuseki blazegraph
fuseki_artifacts := org.apache.jena:jena-fuseki-server:5.6.0
blazegraph_artifacts := com.blazegraph:bigdata-war:2.1.4:war org.eclipse.jetty:jetty-runner:9.4.57.v20241219

# The producers that it tests. Each gets a Python environment of its own.
PRODUCERS ?= dbt spark
dbt_packages := dbt-core==1.10.23 dbt-duckdb==1.10.1
spark_packages := pyspark==3.5.6
spark_artifacts := io.openlineage:openlineage-spark_2.12:1.53.0 io.delta:delta-spark_2.12:3.3.2 io.delta:delta-storage:3.3.2 \
	org.apache.iceberg:iceberg-spark-runtime-3.5_2.12:1.10.0 org.xerial:sqlite-jdbc:3.50.3.0
MAVEN_COPY := mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy

.PHONY: demo test test-slow interop lint

demo: $(VENV)/.product
	@rm -rf .demo
	@printf '\n=== The events of two jobs, and the log of their PostgreSQL server, with an UPDATE that neither job sent ===\n'
	$(call show,ingest examples/unexplained-write --namespace postgres://db:5432)
	$(call show,vouch loader bank.raw.loans --agent "Data steward" --reason "the nightly load")
	$(call show,unexplained bank.risk.capital_report)
	@printf '\n=== Real events from an Airflow DAG ===\n'
	$(call show,ingest examples/airflow)
	$(call show,validate)
	$(call show,runs)
	$(call show,trace clinic.mart.ward_export)
	$(call show,impact clinic.raw.patients --column email)
	$(call show,depends clinic.mart.ward_export clinic.raw.patients)
	$(call show,depends clinic.mart.ward_export clinic.mart.load_audit)
	@printf '\n=== An audit: full manifests, a manual correction and an opaque supplier ===\n'
	$(call show,ingest examples/partial-evidence)
	$(call show,reproducible --dataset mart.revenue --snapshot v8)
	$(call show,reproducible --dataset mart.revenue --snapshot v9)
	$(call show,depends mart.revenue vendor.drop)
	$(call show,coverage revenue)
	@printf '\nThe store is in .demo. Go on with:\n  $(KG) --help\n  $(KG) serve\n'

# Many tests start `kg` anew, and each of pytest's processes loads all the tests. Bytecode spares them the compiling.
unexport PYTHONDONTWRITEBYTECODE

test: $(VENV)/.test
	$(BIN)/pytest -n auto --dist worksteal

test-slow: $(VENV)/.test
	$(BIN)/pytest -n auto --dist worksteal -m 'slow and not fuseki and not blazegraph and not dbt and not spark'

# Naming STORES on the command line tests those alone.
interop: $(STORES:%=interop-%) $(if $(filter file,$(origin STORES)),$(PRODUCERS:%=interop-%))

interop-%: $(VENV)/.test .interop/%/.fetched
	$(BIN)/pytest -m $* tests/exchange tests/commands tests/spark

.PRECIOUS: .interop/%/.fetched
.interop/%/.fetched: Makefile
	$(if $($*_artifacts)$($*_packages),,$(error there is no $*: choose fuseki, blazegraph, dbt or spark))
	$(if $($*_artifacts),@command -v mvn >/dev/null || { echo 'make interop needs Java 17 and Maven.' >&2; exit 1; })
	@rm -rf $(@D)
	$(if $($*_packages),$(PYTHON) -m venv $(@D) && $(@D)/bin/pip install --quiet --disable-pip-version-check $($*_packages))
	set -e; for artifact in $($*_artifacts); do \
		$(MAVEN_COPY) -Dartifact=$$artifact -DoutputDirectory=$(@D) -Dmdep.stripVersion; \
	done
	@touch $@

lint: $(VENV)/.test $(VENV)/.lint
	$(BIN)/ruff check
	$(BIN)/ruff format --check
	$(BIN)/mypy
	$(BIN)/lint-imports

$(BIN)/python:
	@$(PYTHON) -c 'import sys; sys.exit(sys.version_info < (3, 11) and "Python 3.11 or later is needed: make PYTHON=...")'
	$(PYTHON) -m venv $(VENV)

$(VENV)/.product: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable .
	@touch $@

$(VENV)/.test $(VENV)/.lint: $(VENV)/.%: pyproject.toml | $(BIN)/python
	$(BIN)/python -m pip install --quiet --disable-pip-version-check --editable '.[$*]'
	@touch $@
