FROM python:3.11-slim

ENV PIP_NO_CACHE_DIR=1 PIP_ROOT_USER_ACTION=ignore PYTHONUNBUFFERED=1 HOME=/tmp \
    OMP_NUM_THREADS=1 OPENBLAS_NUM_THREADS=1

# The CPU build of torch: a wheel that pip has been pointed at, or else the one that uv knows how to find.
RUN pip install --no-index --no-deps torch==2.13.0 \
    || (pip install uv && uv pip install --system --no-cache --compile-bytecode --torch-backend=cpu torch==2.13.0)

# Dependencies get a layer of their own, so that an edit to the source rebuilds in seconds.
COPY pyproject.toml /src/
RUN python -c "import tomllib; p = tomllib.load(open('/src/pyproject.toml', 'rb'))['project']; \
print(*p['dependencies'], *p['optional-dependencies']['digits'], sep='\n')" | pip install -r /dev/stdin

COPY . /src
RUN pip install --no-deps /src && mkdir -m 777 /air /work /work/runs

USER 10001:10001
WORKDIR /work
ENTRYPOINT ["edgebed"]
CMD ["run"]
