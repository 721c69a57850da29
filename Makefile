# The SQL engine needs this tag to build without cgo.
TAGS := gms_pure_go
export CGO_ENABLED := 0

PYTHON ?= python3
VENV := $(CURDIR)/.venv

.PHONY: build demo test interop

build:
	go build -tags $(TAGS) -o bin/pennon ./cmd/pennon

demo: build
	bin/pennon demo

test:
	go test -tags $(TAGS) ./...

# Checks Pennon against the official Lance SDK and a stock MySQL driver.
interop: $(VENV)/.installed
	PENNON_PYTHON=$(VENV)/bin/python go test -tags $(TAGS),interop -count=1 -timeout 15m ./integration/interop/...

$(VENV)/.installed: integration/interop/requirements.txt
	$(PYTHON) -m venv $(VENV)
	$(VENV)/bin/pip install --quiet --disable-pip-version-check -r $<
	touch $@
