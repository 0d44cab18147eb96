PYTHON ?= python3
BIN := .venv/bin
ON_INDIAN_PINES := dbaie cnn3d dbda spectralformer ssftt morphformer gscvit factoformer

.PHONY: demo test gpu lint docs generated dist weights

demo: .venv/installed
	$(BIN)/hsizoo predict indian_pines -o indian_pines.png

test: lint docs
	OMP_NUM_THREADS=1 $(BIN)/pytest -n 2 --dist loadgroup

gpu: .venv/installed-dev
	$(BIN)/pytest tests/test_devices.py
	$(BIN)/python benchmarks/gpu.py

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

docs: .venv/installed-dev
	$(BIN)/mkdocs build --strict

generated: .venv/installed-dev
	$(BIN)/python tests/generated.py

dist: .venv/installed-dev
	rm -rf dist
	$(BIN)/python -m build
	$(BIN)/twine check --strict dist/*

weights: .venv/installed
	for name in $(ON_INDIAN_PINES); do \
	  $(BIN)/hsizoo train indian_pines -m $$name --train-size 0.1 --split random -o runs/$${name}_ip --overwrite || exit 1; \
	done
	$(BIN)/hsizoo train pavia_university -m dbaie --train-size 0.05 --split random -o runs/dbaie_pu --overwrite
	$(BIN)/hsizoo pretrain indian_pines pavia_university salinas_a -o runs/scalemix_base --overwrite
	for preset in $(ON_INDIAN_PINES:=_ip) dbaie_pu scalemix_base; do \
	  mkdir -p weights/$$preset && \
	  (cd runs/$$preset && cp config.json model.safetensors README.md ../../weights/$$preset) || exit 1; \
	done

$(BIN)/pip:
	$(PYTHON) -m venv .venv

.venv/installed: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e .
	touch $@

.venv/installed-dev: pyproject.toml | $(BIN)/pip
	$(BIN)/pip install -e ".[dev]"
	touch $@ .venv/installed
