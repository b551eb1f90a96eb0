# From the project's root: docker build -f deploy/Dockerfile -t weir .
FROM golang:1.26 AS build
WORKDIR /src
COPY go.mod go.sum ./
RUN go mod download
COPY . .
RUN CGO_ENABLED=0 go build -trimpath -ldflags=-s -o /out/weir ./cmd/weir && mkdir /out/data

FROM gcr.io/distroless/static-debian12:nonroot
COPY --from=build /out/weir /usr/local/bin/weir
COPY --from=build --chown=65532:65532 /out/data /var/lib/weir
# Commands find the data folder, ./weir-data, from here.
WORKDIR /var/lib/weir
VOLUME /var/lib/weir
ENTRYPOINT ["weir"]
CMD ["run", "/etc/weir/weir.yaml", "--keep-running"]
