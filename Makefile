# Shortcuts over CMake. The packages are named as on Debian 12.
#
#   make            builds an optimized build/fletch, and the libraries beside it
#   make deps       installs the missing packages that the build needs
#   make demo       installs, builds, and answers a question over examples/
#   make wheel      builds dist/*.whl, with the libraries that it needs inside
#   make js         builds the engine as WebAssembly, the npm package in js/ and the static console in js/site
#   make test       installs what the tests need, and runs them
#   make lint       checks formatting, layers and exports, and runs clang-tidy, ruff, mypy, tsc and eslint
#   make format     formats the C, Python and TypeScript sources
#   make sanitize   runs the tests under ASan and UBSan, and the threaded ones under TSan
#   make fuzz       installs clang, and fuzzes each parser under ASan and UBSan for FUZZ_MINUTES (not part of CI)
#   make coverage   runs the tests with counters, and tells the share of lines in src/ that they reach
#   make packages   installs the wheel, the last commit and the C library afresh, and tries each
#   make java       builds the Java examples with Maven, and tests them
#   make office     installs LibreOffice, and has it read the workbooks that we write
#   make shipper    installs syslog-ng, and has it ship logs to the server
#   make console    installs Chromium, and tests the web console in it
#   make js-test    installs the packed npm package afresh, and tests it in Node and in Chromium
#   make spark      installs Java and PySpark, and runs queries on a local cluster
#   make postgres   installs PostgreSQL, and tests against clusters of its own
#   make s3         installs MinIO with micromamba, and tests S3 against it
#   make arm        cross-builds for ARM64, and runs the C and SQL tests under qemu-user
#   make clean      removes what was built

BUILD_PACKAGES := gcc g++ libc6-dev cmake ninja-build libzstd-dev libisal-dev libpcre2-dev libutf8proc-dev libfast-float-dev \
                  libdragonbox-dev liblz4-dev libbrotli-dev libedit-dev libxxhash-dev libsqlite3-dev \
                  libprotobuf-c-dev protobuf-c-compiler \
                  libexpat1-dev libhttp-parser-dev libnghttp2-dev libssl-dev libpq-dev libcurl4-openssl-dev
PYTHON_PACKAGES := python3-dev python3-venv
TEST_PACKAGES := tzdata ccache git pkgconf libcmocka-dev libsnappy-dev liblzo2-2 curl openssl
JAVA_PACKAGES := openjdk-17-jdk-headless maven
OFFICE_PACKAGES := libreoffice-calc
SHIPPER_PACKAGES := syslog-ng-core syslog-ng-mod-http
NODE_PACKAGES := nodejs npm
WASM_PACKAGES := clang-19 lld-19 wasi-libc libclang-rt-19-dev-wasm32 libc++-19-dev-wasm32 dpkg-dev tzdata
CONSOLE_PACKAGES := chromium
SPARK_PACKAGES := openjdk-17-jdk-headless procps
POSTGRES_PACKAGES := postgresql
ARM_PACKAGES := g++-aarch64-linux-gnu qemu-user
CLANG_PACKAGES := clang-19 lld-19 llvm-19 libclang-rt-19-dev
LINT_PACKAGES := clang-format clang-tidy

JOBS ?= $(shell nproc)
WERROR ?= OFF
FUZZ_MINUTES ?= 10
MAKEFLAGS += --no-print-directory
export AWS_EC2_METADATA_DISABLED := true

# With these, builds in other folders, such as pip's, take their objects from ccache.
export CC
export CCACHE_BASEDIR ?= $(CURDIR)
export CCACHE_NOHASHDIR := 1

OPTIONS = -DFLETCH_WERROR=$(WERROR) -DCMAKE_C_COMPILER_LAUNCHER=$$(command -v ccache)
CONFIGURE = CMAKE_GENERATOR="$$(command -v ninja >/dev/null && echo Ninja || echo Unix Makefiles)" \
            cmake --log-level=WARNING $(OPTIONS)
WITH_PYTHON := -DFLETCH_PYTHON=ON -DPython_EXECUTABLE="$(CURDIR)/.venv/bin/python"
WITH_CLANG := -DCMAKE_C_COMPILER=clang-19 -DCMAKE_CXX_COMPILER=clang++-19
CTEST = ctest --parallel $(JOBS) --output-on-failure --no-tests=error --timeout 600
# $(call pytest,FOLDER) tests the command, the library and the Python package of that build.
pytest = FLETCH=$(1)/fletch .venv/bin/pytest --numprocesses $(JOBS)
# The Python tests that load the engine into their own process, and the C tests that start threads.
EMBEDDING_TESTS = $(shell grep -lE '(import|from) (fletchdb|fletch_library)|libfletch' tests/python/test_*.py)
THREADED_TESTS = $(basename $(notdir $(shell grep -lE 'thread|input_fixture' tests/unit/test_*.c)))
C_FILES = $(shell find bench examples include js/native python src tests -name '*.[ch]' -o -name '*.cpp' -o -name '*.inc')
DEMO_SQL := SELECT coalesce(http.url, url) AS page, count(*) AS n FROM 'examples/logs/*.jsonl' GROUP BY 1 ORDER BY n DESC

.PHONY: all deps demo wheel test lint format sanitize fuzz coverage packages java office shipper s3 postgres postgres-deps console js js-test spark arm clean test-deps lint-deps
.NOTPARALLEL:

all:
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release
	cmake --build build --parallel $(JOBS) --target fletch fletch_shared

deps:
	@tools/install_packages.sh $(BUILD_PACKAGES) $(if $(shell command -v npm),,$(NODE_PACKAGES))

demo: deps all
	build/fletch --format table "$(DEMO_SQL)"

wheel: deps .venv/tools/wheel-requirements.txt
	rm -rf dist build-wheel/unbundled
	CMAKE_ARGS="$(OPTIONS)" .venv/bin/pip wheel --quiet --disable-pip-version-check --wheel-dir build-wheel/unbundled \
	    --config-settings cmake.define.FLETCH_BUNDLE=ON .
	PATH="$(CURDIR)/.venv/bin:$$PATH" auditwheel repair --wheel-dir dist build-wheel/unbundled/*.whl

test: test-deps
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release -DFLETCH_TESTS=ON $(WITH_PYTHON)
	cmake --build build --parallel $(JOBS)
	$(CTEST) --test-dir build
	$(call pytest,build)

# clang-tidy sees a debug configuration, because assertions tell it what cannot happen.
lint: lint-deps all
	@clang-format --dry-run --Werror $(C_FILES)
	.venv/bin/ruff format --check
	.venv/bin/ruff check
	.venv/bin/mypy
	npm --prefix js run --silent lint
	.venv/bin/python tools/check_layers.py
	.venv/bin/python tools/check_exports.py build/libfletch.so build/libfletch.a
	$(CONFIGURE) -B build-lint -DCMAKE_BUILD_TYPE=Debug $(WITH_PYTHON)
	find src python -name '*.c' -o -name '*.cpp' | xargs -n 1 -P $(JOBS) clang-tidy --quiet -p build-lint \
	    --extra-arg=-fno-caret-diagnostics

format: lint-deps
	@clang-format -i $(C_FILES)
	.venv/bin/ruff check --select I --fix
	.venv/bin/ruff format
	npm --prefix js run --silent format

# A sanitizer's report must not pass for a failed statement, whose exit status is 1.
sanitize: export ASAN_OPTIONS := exitcode=99
sanitize: export UBSAN_OPTIONS := exitcode=99:print_stacktrace=1
sanitize: export TSAN_OPTIONS := exitcode=99:halt_on_error=1
# Python is not built with ASan, so that is loaded first, with the C++ runtime whose exceptions it intercepts. Python
# frees little at its exit, so leaks are left to the other tests.
sanitize: ASAN_RUNTIME = $$($(CC) -print-file-name=libasan.so) $$($(CC) -print-file-name=libstdc++.so)
sanitize: test-deps postgres-deps
	$(CONFIGURE) -B build-asan -DCMAKE_BUILD_TYPE=Debug -DFLETCH_TESTS=ON -DFLETCH_SANITIZE=address,undefined $(WITH_PYTHON)
	cmake --build build-asan --parallel $(JOBS)
	$(CTEST) --test-dir build-asan
	$(call pytest,build-asan) $(addprefix --ignore=,$(EMBEDDING_TESTS))
	FLETCH=build-asan/fletch .venv/bin/pytest tests/remote --ignore=tests/remote/test_cold.py
	LD_PRELOAD="$(ASAN_RUNTIME)" ASAN_OPTIONS=$(ASAN_OPTIONS):detect_leaks=0 $(call pytest,build-asan) $(EMBEDDING_TESTS)
	$(call pytest,build-asan) tests/postgres
	$(CONFIGURE) -B build-tsan -DCMAKE_BUILD_TYPE=Debug -DFLETCH_TESTS=ON -DFLETCH_SANITIZE=thread
	cmake --build build-tsan --parallel $(JOBS) --target fletch fletch_faulty sql_runner $(THREADED_TESTS)
	$(CTEST) --test-dir build-tsan --tests-regex "^($$(printf '%s|' $(THREADED_TESTS))sql_portable)$$"
	$(call pytest,build-tsan) tests/python/test_inputs.py tests/python/test_server_*.py tests/python/test_flight_*.py

fuzz: test-deps all
	@tools/install_packages.sh $(CLANG_PACKAGES)
	$(CONFIGURE) -B build-fuzz -DCMAKE_BUILD_TYPE=Debug $(WITH_CLANG) \
	    -DFLETCH_FUZZ=ON -DFLETCH_SANITIZE=address,undefined -DFLETCH_CONSOLE=OFF
	cmake --build build-fuzz --parallel $(JOBS) --target fuzz
	.venv/bin/python tests/fuzz/run.py --minutes $(FUZZ_MINUTES) $(FUZZ_TARGETS)

# Clang keeps a program's counts in one file, where gcov would update one for each source at every exit.
coverage: COUNTS := $(CURDIR)/build-coverage/counts
coverage: test-deps postgres-deps
	@tools/install_packages.sh $(CLANG_PACKAGES)
	$(CONFIGURE) -B build-coverage -DCMAKE_BUILD_TYPE=Debug $(WITH_CLANG) -DFLETCH_TESTS=ON $(WITH_PYTHON) \
	    -DCMAKE_C_FLAGS="-fprofile-instr-generate=$(COUNTS)/%2m.profraw -fcoverage-mapping"
	cmake --build build-coverage --parallel $(JOBS)
	rm -rf $(COUNTS)
	$(CTEST) --test-dir build-coverage
	$(call pytest,build-coverage) tests/python tests/postgres
	FLETCH=build-coverage/fletch .venv/bin/pytest tests/remote
	llvm-profdata-19 merge --failure-mode=all --output $(COUNTS)/all $(COUNTS)/*.profraw
	llvm-cov-19 report --instr-profile $(COUNTS)/all build-coverage/fletch src | tee build-coverage/lines.txt | tail -n 1

packages: test-deps all wheel
	CMAKE_ARGS="$(OPTIONS)" .venv/bin/pytest tests/packages

java: test-deps all
	@tools/install_packages.sh $(JAVA_PACKAGES)
	mvn --batch-mode --quiet --file examples/java/pom.xml package
	mvn --batch-mode --quiet --file examples/java-flight/pom.xml package
	mvn --batch-mode --quiet org.apache.maven.plugins:maven-dependency-plugin:3.8.1:copy -Dmdep.stripVersion \
		-Dartifact=org.apache.arrow:flight-sql-jdbc-driver:18.3.0 -DoutputDirectory=build-jdbc
	.venv/bin/pytest tests/java

office: test-deps all
	@tools/install_packages.sh $(OFFICE_PACKAGES)
	.venv/bin/pytest tests/office

shipper: test-deps all
	@tools/install_packages.sh $(SHIPPER_PACKAGES)
	.venv/bin/pytest tests/shipper

s3: test-deps
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release -DFLETCH_TESTS=ON $(WITH_PYTHON)
	cmake --build build --parallel $(JOBS) --target fletch fletch_faulty fletch_python faulty_disk test_remote
	.venv/bin/pytest tests/remote

console: test-deps all .venv/tests/console/requirements.txt
	@tools/install_packages.sh $(CONSOLE_PACKAGES)
	.venv/bin/pytest tests/console

js: deps
	@tools/install_packages.sh $(WASM_PACKAGES)
	$(CONFIGURE) -S js/native -B build-wasm
	cmake --build build-wasm --parallel $(JOBS)
	@js/install.sh dev
	node js/build.js build-wasm

js-test: test-deps all js .venv/tests/console/requirements.txt
	@tools/install_packages.sh $(CONSOLE_PACKAGES)
	.venv/bin/pytest --numprocesses $(JOBS) tests/js

spark: test-deps .venv/tests/spark/requirements.txt
	@tools/install_packages.sh $(SPARK_PACKAGES)
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release $(WITH_PYTHON)
	cmake --build build --parallel $(JOBS) --target fletch fletch_python
	.venv/bin/pytest tests/spark

postgres: test-deps postgres-deps
	$(CONFIGURE) -B build -DCMAKE_BUILD_TYPE=Release -DFLETCH_TESTS=ON $(WITH_PYTHON)
	cmake --build build --parallel $(JOBS) --target fletch fletch_shared fletch_faulty fletch_python
	$(call pytest,build) tests/postgres

arm: test-deps
	@tools/install_packages.sh $(ARM_PACKAGES)
	tools/unpack_foreign_packages.sh arm64 build-arm/root $(filter lib%,$(BUILD_PACKAGES) $(TEST_PACKAGES))
	$(CONFIGURE) -B build-arm --toolchain cmake/aarch64.cmake -DFLETCH_TESTS=ON -DFLETCH_CONSOLE=OFF
	cmake --build build-arm --parallel $(JOBS)
	$(CTEST) --test-dir build-arm

clean:
	rm -rf build build-arm build-asan build-tsan build-fuzz build-coverage build-lint build-wheel build-minio dist build-wasm js/node_modules js/dist js/site examples/java*/target

test-deps: deps .venv/tests/requirements.txt
	@tools/install_packages.sh $(TEST_PACKAGES)

postgres-deps:
	@tools/install_packages.sh $(POSTGRES_PACKAGES)

lint-deps: test-deps .venv/tools/requirements.txt
	@tools/install_packages.sh $(LINT_PACKAGES)
	@js/install.sh dev

# A copy of a list of requirements says that they are installed.
.venv/%.txt: %.txt
	@tools/install_packages.sh $(PYTHON_PACKAGES)
	test -x .venv/bin/pip || python3 -m venv .venv
	.venv/bin/pip install --quiet --disable-pip-version-check --requirement $<
	@install -D --mode=644 $< $@
