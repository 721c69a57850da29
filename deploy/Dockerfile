# From the top of the repository: docker build -f deploy/Dockerfile -t pennon .
FROM golang:1.26 AS build
WORKDIR /src
COPY . .
RUN make build && mkdir -p /empty/data /empty/tmp

FROM scratch
COPY --from=build /etc/ssl/certs/ca-certificates.crt /etc/ssl/certs/
COPY --from=build --chown=10001:10001 /empty/ /
COPY --from=build /src/bin/pennon /usr/local/bin/pennon
ENV PATH=/usr/local/bin
USER 10001:10001
ENTRYPOINT ["pennon"]
