FROM python:3.12-slim
ENV PYTHONUNBUFFERED=1 MSTAR_HOME=/data MSTAR_MODELS=/data/models HF_HOME=/data/models/huggingface
WORKDIR /src
COPY requirements.txt ./
RUN pip install --no-cache-dir --requirement requirements.txt
ARG EXTRAS=""
COPY . ./
RUN pip install --no-cache-dir --constraint requirements-extras.txt ".${EXTRAS:+[$(echo $EXTRAS | tr ' ' ,)]}"
RUN useradd --create-home --uid 1000 mstar && install --directory --owner mstar /data /data/models /data/deployments
USER 1000
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK CMD ["python", "-c", "import urllib.request; urllib.request.urlopen('http://127.0.0.1:8000/healthz')"]
ENTRYPOINT ["mstar"]
CMD ["up", "--host", "0.0.0.0", "--port", "8000", "--no-browser"]
