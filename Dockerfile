FROM node:26-slim AS graphiql
WORKDIR /source
COPY .npmrc package.json package-lock.json scripts/bundle_graphiql.mjs ./
COPY convotree/server/graphiql_page/start.js convotree/server/graphiql_page/
RUN npm ci --omit=dev && node bundle_graphiql.mjs

FROM python:3.14-slim AS build
WORKDIR /source
COPY requirements/runtime.txt requirements/
RUN python -m venv /opt/convotree \
    && /opt/convotree/bin/pip install --no-cache-dir --no-deps --require-hashes \
        -r requirements/runtime.txt
COPY . .
COPY --from=graphiql /source/convotree/server/graphiql_page/vendor convotree/server/graphiql_page/vendor
RUN /opt/convotree/bin/pip install --no-cache-dir --no-deps .

FROM python:3.14-slim
RUN useradd --uid 10001 --home-dir /data --create-home convotree
COPY --from=build /opt/convotree /opt/convotree
# The volume keeps the models, and without NEO4J_URI also Java, Neo4j and the database.
ENV PATH=/opt/convotree/bin:$PATH CONVOTREE_DATA_DIR=/data
USER 10001
WORKDIR /data
VOLUME /data
EXPOSE 8000
HEALTHCHECK --interval=10s --start-period=5m \
    CMD ["python", "-c", "import urllib.request as r; r.urlopen('http://127.0.0.1:8000/readyz')"]
ENTRYPOINT ["convotree"]
CMD ["serve", "--host", "0.0.0.0"]
