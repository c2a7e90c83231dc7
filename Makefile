PYTHON ?= python3
BIN := .venv/bin

.PHONY: install agents llama litellm bench run lint quick test test-team screenshot translations

install: .venv/installed

.venv/installed: pyproject.toml constraints.txt
	@$(PYTHON) -c 'import sys; sys.version_info < (3, 11) and sys.exit("Turnleaf needs Python 3.11 or later: make PYTHON=python3.11")'
	$(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --constraint constraints.txt --editable '.[team,dev]'
	touch $@

# The real agents that tests/agents/ starts. They need npm; dsh comes with the Python packages.
agents: .tools/agents/installed

.tools/agents/installed: tests/agents/versions.txt
	npm install --prefix .tools/agents --no-package-lock --no-audit --no-fund --save-exact $$(cat $<)
	touch $@

# A real provider for tests/llama/. It needs micromamba, and takes its model from Hugging Face.
llama: .tools/llama/model.gguf

.tools/llama/bin/llama-server:
	micromamba create --yes --quiet --prefix $(CURDIR)/.tools/llama --channel conda-forge 'llama.cpp=9222=cpu*'

.tools/llama/model.gguf: tests/llama/convert.py tests/llama/requirements.txt | .venv/installed .tools/llama/bin/llama-server
	$(BIN)/uv run --quiet --no-project --isolated --with-requirements tests/llama/requirements.txt $< $@.part
	mv $@.part $@

# What `make bench` compares Turnleaf with, once it is installed.
litellm: .tools/litellm/bin/litellm

.tools/litellm/bin/litellm: | .venv/installed
	$(BIN)/uv venv --quiet --clear --python $(BIN)/python .tools/litellm
	$(BIN)/uv pip install --quiet --compile-bytecode --python .tools/litellm/bin/python 'litellm[proxy]==1.108.22'

bench: install
	@$(BIN)/python -m tests.bench $(ARGS)

run: install
	$(BIN)/turnleaf serve

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

# For use while working: the rules, placement, recovery, and a step through the real server.
quick: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/pytest --quiet --numprocesses 2 -m quick

test: lint
	$(BIN)/pytest --numprocesses 2

# The same tests, on a scratch PostgreSQL and Redis.
test-team: install
	$(BIN)/python -m tests.team.services $(BIN)/pytest --numprocesses 2 --ignore tests/install --ignore tests/llama

screenshot: install
	$(BIN)/python -m tests.demo docs/dashboard.png

translations: install
	$(BIN)/python -m tests.translations
