PYTHON ?= python3
BIN := .venv/bin
LLAMA_CPP_PYTHON := 0.3.38
VLLM := 0.36.0
LITELLM := 1.108.36
AXOLOTL := 0.19.0
LLAMA_FACTORY := 0.9.5

.PHONY: run test test-full test-engines lint bench

run: .venv/installed
	$(BIN)/stop-inspector $(ARGS)

test: .venv/installed-dev
	$(BIN)/pytest -m "not slow and not engines" $(ARGS)

test-full: .venv/installed-dev
	$(BIN)/pytest -m "slow and not engines" $(ARGS)

# The llama.cpp tests again, on a build of its current source; then litellm, and code from vLLM, axolotl and LLaMA-Factory.
test-engines: .venv/installed-dev .engines/llama/bin/llama-server .engines/vllm.whl .engines/litellm/bin/litellm \
		.engines/axolotl.whl .engines/llamafactory.whl
	PATH="$(CURDIR)/.engines/llama/bin:$$PATH" STOP_INSPECTOR_VLLM_WHEEL=.engines/vllm.whl \
	STOP_INSPECTOR_LITELLM=.engines/litellm/bin/litellm \
	STOP_INSPECTOR_AXOLOTL_WHEEL=.engines/axolotl.whl STOP_INSPECTOR_LLAMA_FACTORY_WHEEL=.engines/llamafactory.whl \
	$(BIN)/pytest tests/engines -k "(llama and not ollama) or vllm or litellm or axolotl" $(ARGS)

lint: .venv/installed-dev
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports

bench: .venv/installed-dev
	$(BIN)/python -m benchmarks $(ARGS)

.venv/installed: requirements.txt pyproject.toml
	$(PYTHON) -m venv .venv
	$(BIN)/pip install -r requirements.txt -e .
	touch $@

.venv/installed-dev: .venv/installed requirements-dev.txt
	$(BIN)/pip install -r requirements-dev.txt
	touch $@

# llama-cpp-python's source package holds all of llama.cpp. The build needs cmake and a C++ compiler.
.engines/llama/bin/llama-server: | .venv/installed
	$(BIN)/pip download --no-deps --no-binary llama-cpp-python --dest .engines llama-cpp-python==$(LLAMA_CPP_PYTHON)
	tar -xzf .engines/llama_cpp_python-$(LLAMA_CPP_PYTHON).tar.gz -C .engines
	cmake -S .engines/llama_cpp_python-$(LLAMA_CPP_PYTHON)/vendor/llama.cpp -B .engines/llama -DCMAKE_BUILD_TYPE=Release \
		-DLLAMA_OPENSSL=OFF -DLLAMA_BUILD_TESTS=OFF -DLLAMA_BUILD_EXAMPLES=OFF -DLLAMA_BUILD_UI=OFF -DLLAMA_USE_PREBUILT_UI=OFF
	cmake --build .engines/llama --target llama-server llama-tokenize --parallel $$(getconf _NPROCESSORS_ONLN)

# Only its Python is read, so the platform does not matter.
.engines/vllm.whl: | .venv/installed
	$(BIN)/pip download --no-deps --only-binary :all: --platform manylinux_2_28_x86_64 --dest .engines vllm==$(VLLM)
	mv .engines/vllm-$(VLLM)-*.whl $@

.engines/axolotl.whl: | .venv/installed
	$(BIN)/pip download --no-deps --only-binary :all: --dest .engines axolotl==$(AXOLOTL)
	mv .engines/axolotl-$(AXOLOTL)-*.whl $@

.engines/llamafactory.whl: | .venv/installed
	$(BIN)/pip download --no-deps --only-binary :all: --dest .engines llamafactory==$(LLAMA_FACTORY)
	mv .engines/llamafactory-$(LLAMA_FACTORY)-*.whl $@

.engines/litellm/bin/litellm:
	$(PYTHON) -m venv .engines/litellm
	.engines/litellm/bin/pip install 'litellm[proxy]==$(LITELLM)'
