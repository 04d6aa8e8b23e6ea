# Rules for installing and for building the archive and the wheel, all from `make`'s object files.
.PHONY: install uninstall dist archive wheel wheel-files installed-wheel

VERSION := $(shell sed -n 's/.*kVersion = "\(.*\)".*/\1/p' jobs/version.h)
PREFIX ?= /usr/local
MAN_PAGE := share/man/man1/nnsim.1
COMPLETION := share/bash-completion/completions/nnsim
# Packages that are compiled or linked in statically, and so need a notice without a shared library.
HEADER_PACKAGES := libboost-program-options-dev libhwy-dev libkainjow-mustache-dev nlohmann-json3-dev
WHEEL_VENV := $(BUILD)/wheel-venv
# Under pip, hatch_build.py overrides PYTHON.
PYTHON := $(WHEEL_VENV)/bin/python
MODULE_SOURCE := $(call units,python/*.cpp)
MODULE_OBJECT := $(call objects,release,$(MODULE_SOURCE))
MODULE := $(BUILD)/release/python-module.so
MODULE_RUNPATH := '$$ORIGIN/../nnsim.libs'

$(BUILD)/nnsim.1: $(BUILD)/nnsim scripts/package/man-page
	scripts/package/man-page $< > $@

define install_into
install -D -s $(BUILD)/nnsim '$(1)/bin/nnsim'
install -D -m 644 $(BUILD)/nnsim.1 '$(1)/$(MAN_PAGE)'
install -D -m 644 scripts/package/completion.bash '$(1)/$(COMPLETION)'
endef

# Expands the tilde in PREFIX=~/.local, which shells other than bash pass on literally.
INSTALL_DIRECTORY := $(DESTDIR)$(if $(filter ~/%,$(firstword $(PREFIX))),$(PREFIX:~/%=$(HOME)/%),$(PREFIX))

install:
	@scripts/setup build
	@$(MAKE) --silent $(BUILD)/nnsim.1
	$(call install_into,$(INSTALL_DIRECTORY))

uninstall:
	rm -f $(foreach file,bin/nnsim $(MAN_PAGE) $(COMPLETION),'$(INSTALL_DIRECTORY)/$(file)')

# ldd does not list the libraries for mail and images, which are loaded with dlopen.
list_libraries = { scripts/linked-libraries $(1) $(BUILD)/nnsim && scripts/mail-libraries $(BUILD)/nnsim && \
  scripts/image-libraries; }
ARCHIVE := nnsim-$(VERSION)-linux-x86_64

dist:
	@scripts/setup build bundle
	@$(MAKE) --silent archive
	@echo 'Wrote dist/$(ARCHIVE).tar.gz'

archive: $(BUILD)/nnsim.1
	rm -rf $(BUILD)/$(ARCHIVE)
	$(call install_into,$(BUILD)/$(ARCHIVE))
	cp -r LICENSE README.md CHANGELOG.md docs $(BUILD)/$(ARCHIVE)
	$(call list_libraries,--with-c++) > $(BUILD)/archive-libraries
	scripts/package/bundle-libraries $(BUILD)/$(ARCHIVE)/lib/nnsim $(BUILD)/$(ARCHIVE)/bin/nnsim '$$ORIGIN/../lib/nnsim' < $(BUILD)/archive-libraries
	CXX='$(CXX)' NVCC='$(NVCC)' PYTHON= scripts/package/notices $(HEADER_PACKAGES) < $(BUILD)/archive-libraries > $(BUILD)/$(ARCHIVE)/NOTICES
	mkdir -p dist
	tar -czf dist/$(ARCHIVE).tar.gz --owner=0 --group=0 -C $(BUILD) $(ARCHIVE)

wheel:
	@scripts/setup build bundle python
	@$(MAKE) --silent all $(MODULE)
	@rm -f dist/nnsim-*.whl
	+@$(WHEEL_VENV)/bin/hatchling build --target wheel

$(WHEEL_VENV)/complete:
	$(call create_venv,hatchling==1.33.0 pybind11==3.1.0)

python_value = $(shell '$(PYTHON)' -c 'import pybind11, sysconfig; print($(1))')
PYTHON_INCLUDES = -isystem '$(call python_value,pybind11.get_include())' -isystem '$(call python_value,sysconfig.get_path("include"))'
MODULE_NAME = _core$(call python_value,sysconfig.get_config_var("EXT_SUFFIX"))

# This file changes with the Python version, which triggers a rebuild of the module.
$(BUILD)/python-module-name: $(if $(filter file,$(origin PYTHON)),$(WHEEL_VENV)/complete) FORCE
	@mkdir -p $(@D)
	@echo '$(MODULE_NAME)' | cmp -s - $@ || echo '$(MODULE_NAME)' > $@

$(MODULE_OBJECT): $(MODULE_SOURCE) $(BUILD)/python-module-name
	@mkdir -p $(@D)
	$(CXX) $(HOST_FLAGS) -O2 -DNDEBUG $(PYTHON_INCLUDES) $(CXXFLAGS) -MMD -MP -c $< -o $@

$(MODULE): $(MODULE_OBJECT) $(CORE) $(GPU) $(BUILD)/nvcc-path python/exports.map
	$(CXX) -shared -s $(filter %.o,$^) -Wl,--version-script=python/exports.map -Wl,-rpath,$(MODULE_RUNPATH) \
	  $(STATIC_RUNTIME) $(LIBRARIES) $(CUDA_LIBRARIES) $(LDFLAGS) -o $@

# The RUNPATH from bin/ to each of pip's package directories: site-packages, dist-packages or --target.
program_runpath = $(subst $() ,:,$(patsubst %,$$ORIGIN/../%/nnsim.libs,lib/$(1)/site-packages lib64/$(1)/site-packages lib/$(1)/dist-packages .))

wheel-files: $(MODULE) $(BUILD)/nnsim.1
	rm -rf $(BUILD)/wheel
	$(call install_into,$(BUILD)/wheel)
	install -D $(MODULE) $(BUILD)/wheel/nnsim/$(MODULE_NAME)
	$(call list_libraries) > $(BUILD)/wheel-libraries
	scripts/package/bundle-libraries $(BUILD)/wheel/nnsim.libs \
	  $(BUILD)/wheel/bin/nnsim '$(call program_runpath,python$(call python_value,sysconfig.get_python_version()))' \
	  $(BUILD)/wheel/nnsim/$(MODULE_NAME) $(MODULE_RUNPATH) < $(BUILD)/wheel-libraries
	CXX='$(CXX)' NVCC='$(NVCC)' PYTHON='$(PYTHON)' scripts/package/notices $(HEADER_PACKAGES) < $(BUILD)/wheel-libraries > $(BUILD)/wheel/NOTICES

# The Python tests and the Python benchmark run on the installed wheel.
PYTHON_TEST_PACKAGES := scikit-learn==1.9.1 pandas==3.1.2 polars==2.2.0 pyarrow==27.0.0 pyspark==4.3.0

$(BUILD)/test-venv/complete:
	$(call create_venv,--no-compile pytest==9.2.0 $(PYTHON_TEST_PACKAGES))

test-programs: $(MODULE) $(BUILD)/test-venv/complete

installed-wheel: wheel $(BUILD)/test-venv/complete
	@$(BUILD)/test-venv/bin/pip install --quiet --force-reinstall --no-deps dist/nnsim-*.whl
