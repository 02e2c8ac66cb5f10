FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1 HOME=/tmp \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

COPY scripts/install-torch /src/scripts/
RUN UV_NO_CACHE=1 bash /src/scripts/install-torch "$(command -v python)"

# Dependencies get a layer of their own, so that an edit to the source rebuilds in seconds.
COPY pyproject.toml /src/
RUN python -c "import tomllib; p = tomllib.load(open('/src/pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['digits'], sep='\n')" | pip install -r /dev/stdin

# /src stays in the image, for the channel to compare with the clone.
COPY . /src
RUN pip install --no-deps /src && chmod -R a+rX /src && mkdir -m 777 /air /work /work/runs

USER 10001:10001
WORKDIR /work
ENTRYPOINT ["edgebed"]
CMD ["run"]
