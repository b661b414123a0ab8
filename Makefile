# Each target installs what it needs into .venv.
#   make demo [ARGS="photo.jpg batch.npy"]   the main job, on real photographs
#   make test [ARGS="-k arrow"]              the C++ and Python tests
#   make sanitize, make sanitize-quick       the tests under ASan, UBSan, TSan and on a GPU CUDA's own
#   make conformance                         NumPy's, SciPy's and scikit-learn's own tests, on Isthmus
#   make bench                               the benchmarks, beside the peers
#   make lint, make format                   clang-format, clang-tidy, ruff and mypy
#   make docs                                the manual as a site, in build/site
#   make test-arm                            the C++ tests for Arm, under QEMU

PYTHON ?= python3
VENV := $(CURDIR)/.venv
BUILD := $(CURDIR)/build/release
SYCL_BUILD := $(CURDIR)/build/release-sycl
RESULTS := build/results
PACKAGES = $$(echo $(VENV)/lib/python*/site-packages)
GOOGLETEST := $(VENV)/googletest
export PATH := $(VENV)/bin:$(PATH)

HAS_GPU := $(shell nvidia-smi -L 2>/dev/null | head -n 1)
HAS_SYCL := $(filter x86_64,$(shell uname -m))
PEERS := $(VENV)/has-$(if $(HAS_GPU),gpu,test)
CXX_FILES = $(shell find include src python tests examples benchmarks -name '*.cpp' -o -name '*.h' -o -name '*.cu')

# The build folder is kept, so only what changed is compiled again.
pip_install = $(VENV)/bin/pip install --quiet --no-build-isolation --no-deps --force-reinstall $(1) \
	-Cbuild-dir=$(2) -Ccmake.define.ISTHMUS_WERROR=$(if $(CI),ON,OFF)
install = $(call pip_install,.,$(BUILD)) $(1)

.PHONY: demo test conformance test-arm sanitize sanitize-quick docs bench lint format install \
	install-with-tests install-sycl clean

demo: $(VENV)/has-demo install
	$(VENV)/bin/python examples/photos.py $(ARGS)

test: $(PEERS) install-with-tests install-sycl
	LD_LIBRARY_PATH=$(PACKAGES)/nvidia/cu13/lib$${LD_LIBRARY_PATH:+:$$LD_LIBRARY_PATH} \
		OCL_ICD_FILENAMES=$(VENV)/lib/libintelocl.so \
		ISTHMUS_TEST_SYCL_PLUGIN=$(PACKAGES)/isthmus_sycl/libisthmus_sycl.so \
		ISTHMUS_CACHE_DIR=$(BUILD)/kernels $(BUILD)/bin/isthmus_tests --gtest_brief=1
	ISTHMUS_CACHE_DIR=$(BUILD)/kernels ISTHMUS_TEST_BIN=$(BUILD)/bin $(VENV)/bin/pytest -q \
		--numprocesses=auto --maxprocesses=8 $(ARGS)

conformance: $(PEERS) install
	tools/conformance/run numpy --numprocesses=auto $(ARGS)
	tools/conformance/run sklearn --numprocesses=auto $(ARGS)
	tools/conformance/run scipy --numprocesses=auto $(ARGS)

test-arm: $(VENV)/has-build
	tools/check-arm

sanitize: $(PEERS) $(VENV)/has-build $(GOOGLETEST) $(if $(HAS_GPU),install-with-tests)
	tools/sanitize thread
	tools/sanitize address
	tools/sanitize python $(ARGS)
	$(if $(HAS_GPU),tools/sanitize gpu $(BUILD))

sanitize-quick: $(PEERS) install-with-tests
	ISTHMUS_CACHE_DIR=$(BUILD)/kernels tools/sanitize quick $(BUILD)

docs: $(VENV)/has-docs install
	$(VENV)/bin/mkdocs build

bench: $(PEERS) $(VENV)/has-bench install install-sycl
	$(VENV)/bin/python benchmarks/copies.py --json $(RESULTS)/copies-cpu.json
	$(VENV)/bin/python benchmarks/compute.py --json $(RESULTS)/compute-cpu.json
	$(VENV)/bin/python benchmarks/scaling.py --json $(RESULTS)/scaling.json
	$(VENV)/bin/python benchmarks/survey.py --json $(RESULTS)/survey.json
	$(VENV)/bin/python benchmarks/fusion.py --json $(RESULTS)/fusion-cpu.json
	$(VENV)/bin/python benchmarks/training.py --json $(RESULTS)/training-cpu.json
	$(VENV)/bin/python benchmarks/whole_programs.py --json $(RESULTS)/whole-programs-cpu.json
	$(VENV)/bin/python benchmarks/programs.py --json $(RESULTS)/programs-cpu.json
	$(VENV)/bin/python benchmarks/many_arrays.py --json $(RESULTS)/many-arrays-cpu.json
	$(VENV)/bin/python benchmarks/sharing.py --json $(RESULTS)/sharing-cpu.json
	$(VENV)/bin/python benchmarks/selection.py --json $(RESULTS)/selection-cpu.json
	$(VENV)/bin/python benchmarks/random_numbers.py --json $(RESULTS)/random-cpu.json
	$(VENV)/bin/python benchmarks/linalg.py --json $(RESULTS)/linalg-cpu.json
	$(VENV)/bin/python benchmarks/fixed_costs.py --json $(RESULTS)/fixed-costs-cpu.json
	$(VENV)/bin/python benchmarks/extensions.py --json $(RESULTS)/extensions-cpu.json
	$(VENV)/bin/python benchmarks/loaders.py --json $(RESULTS)/loaders.json
	$(VENV)/bin/python benchmarks/files.py --json $(RESULTS)/files-cpu.json
	$(VENV)/bin/python benchmarks/dask_chunks.py --json $(RESULTS)/dask-cpu.json
ifneq ($(HAS_SYCL),)
	$(VENV)/bin/python benchmarks/sycl.py --json $(RESULTS)/sycl.json
endif
ifneq ($(HAS_GPU),)
	$(VENV)/bin/python benchmarks/copies.py --device cuda --json $(RESULTS)/copies-cuda.json
	$(VENV)/bin/python benchmarks/compute.py --device cuda --json $(RESULTS)/compute-cuda.json
	$(VENV)/bin/python benchmarks/survey.py --device cuda --json $(RESULTS)/survey-cuda.json
	$(VENV)/bin/python benchmarks/files.py --device cuda --json $(RESULTS)/files-cuda.json
	$(VENV)/bin/python benchmarks/fusion.py --device cuda --json $(RESULTS)/fusion-cuda.json
	$(VENV)/bin/python benchmarks/training.py --device cuda --json $(RESULTS)/training-cuda.json
	$(VENV)/bin/python benchmarks/kernels.py --json $(RESULTS)/kernels.json
	$(VENV)/bin/python benchmarks/whole_programs.py --device cuda --json $(RESULTS)/whole-programs-cuda.json
	$(VENV)/bin/python benchmarks/programs.py --device cuda --json $(RESULTS)/programs-cuda.json
	$(VENV)/bin/python benchmarks/many_arrays.py --device cuda --json $(RESULTS)/many-arrays-cuda.json
	$(VENV)/bin/python benchmarks/sharing.py --device cuda --json $(RESULTS)/sharing-cuda.json
	$(VENV)/bin/python benchmarks/selection.py --device cuda --json $(RESULTS)/selection-cuda.json
	$(VENV)/bin/python benchmarks/random_numbers.py --device cuda --json $(RESULTS)/random-cuda.json
	$(VENV)/bin/python benchmarks/linalg.py --device cuda --json $(RESULTS)/linalg-cuda.json
	$(VENV)/bin/python benchmarks/transfers.py --json $(RESULTS)/transfers.json
	$(VENV)/bin/python benchmarks/fixed_costs.py --device cuda --json $(RESULTS)/fixed-costs-cuda.json
else
	@echo "No NVIDIA GPU, so the GPU copies and the transfers were not run."
endif

lint: $(VENV)/has-lint install-with-tests install-sycl
	$(VENV)/bin/clang-format --dry-run --Werror $(CXX_FILES)
	$(VENV)/bin/ruff format --check
	$(VENV)/bin/ruff check
	$(VENV)/bin/mypy
	$(VENV)/bin/python tools/write-stubs --check
	$(VENV)/bin/python tools/tidy $(BUILD) $(if $(HAS_SYCL),$(SYCL_BUILD))

format: $(VENV)/has-lint install
	$(VENV)/bin/clang-format -i $(CXX_FILES)
	$(VENV)/bin/ruff format
	$(VENV)/bin/python tools/write-stubs
	$(VENV)/bin/python tools/write-numpy-page

install: $(VENV)/has-build
	@echo "Building Isthmus; the first time takes a few minutes."
	$(call install,-Ccmake.define.ISTHMUS_TESTS=OFF)

install-with-tests: $(VENV)/has-build $(GOOGLETEST)
	@echo "Building Isthmus and its tests; the first time takes a few minutes."
	$(call install,-Ccmake.define.ISTHMUS_TESTS=ON \
		-Ccmake.define.ISTHMUS_GOOGLETEST_SOURCE=$(GOOGLETEST) \
		-Ccmake.define.ISTHMUS_TORCH_INCLUDE=$(PACKAGES)/torch/include)

install-sycl: $(PEERS)
	$(if $(HAS_SYCL),$(call pip_install,./src/drivers/sycl,$(SYCL_BUILD)))

clean:
	rm -rf build

$(VENV)/bin/pip:
	$(PYTHON) -m venv $(VENV)

$(VENV)/has-%: $(wildcard requirements/*.txt) | $(VENV)/bin/pip
	$(VENV)/bin/pip install --quiet -r requirements/$*.txt
	touch $@

$(GOOGLETEST): | $(VENV)/bin/pip
	tools/get-googletest $@

.NOTPARALLEL:
