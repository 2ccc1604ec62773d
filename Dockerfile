# The same image as `make image`, for those who build with Docker or on another system:
#   docker buildx build --platform linux/amd64,linux/arm64 --tag REGISTRY/tidegate:TAG --push .

FROM rust:1.95-bookworm AS build
# With venv, `make` can install helm, kustomize and the CA certificates from conda-forge.
RUN apt-get update && apt-get install --yes --no-install-recommends python3-venv
WORKDIR /source
COPY . .
RUN make image-root

FROM scratch
COPY --from=build /source/target/image/root/ /
USER 65532:65532
ENV PATH=/usr/bin
CMD ["tidegate", "--help"]
