# For NVIDIA GPUs: docker build --build-arg TORCH=cu130 --tag limner:cuda .
# PyTorch's wheels bring the CUDA libraries, so both variants share one base.
FROM python:3.12-slim-bookworm AS build
ARG TORCH=cpu
ENV PATH=/opt/limner/bin:$PATH
RUN python -m venv /opt/limner \
    && pip install --no-cache-dir --index-url "https://download.pytorch.org/whl/${TORCH}" \
       "torch==2.14.1" "torchvision==0.29.1"
WORKDIR /source
COPY pyproject.toml README.md LICENSE ./
COPY service service
COPY plugins plugins
RUN pip install --no-cache-dir "./[s3]"

FROM node:22-bookworm-slim AS viewer
WORKDIR /viewer
RUN npm pack --silent mirador@4.0.0 \
    && tar -xzf mirador-4.0.0.tgz --strip-components 2 package/dist/mirador.min.js

FROM python:3.12-slim-bookworm AS tessdata
# The suffixes of Debian's tesseract-ocr-* packages. Only their data enters the image.
ARG OCR_LANGUAGES="eng deu frk fra nld spa ita"
# hadolint ignore=DL3008,DL3009
RUN apt-get update \
    && for language in ${OCR_LANGUAGES}; do \
       apt-get install --yes --no-install-recommends "tesseract-ocr-${language}" || exit; done

FROM python:3.12-slim-bookworm
COPY --from=tessdata /usr/share/tesseract-ocr/5/tessdata /usr/share/tesseract-ocr/5/tessdata
COPY --from=build /opt/limner /opt/limner
COPY --from=viewer /viewer/mirador.min.js /opt/limner/share/limner/
RUN useradd --uid 10001 --user-group --no-create-home --home-dir /tmp limner \
    && install --directory --owner limner --group limner /data /models /images /config
ENV PATH=/opt/limner/bin:$PATH \
    PYTHONUNBUFFERED=1 \
    LIMNER_DATA_DIR=/data \
    XDG_CACHE_HOME=/models
USER 10001:10001
WORKDIR /config
EXPOSE 8000
ENTRYPOINT ["limner"]
CMD ["serve", "--host", "0.0.0.0"]
