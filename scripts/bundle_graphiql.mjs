// Bundles the GraphiQL page and its editor's workers, with their licences. Run it from the root.
import { readdirSync, readFileSync, rmSync, writeFileSync } from "node:fs";
import { build } from "esbuild";

const page = "convotree/server/graphiql_page";
const outdir = `${page}/vendor`;

rmSync(outdir, { recursive: true, force: true });
const { metafile } = await build({
  entryPoints: {
    graphiql: `${page}/start.js`,
    "editor.worker": "monaco-editor/editor/editor.worker.js",
    "graphql.worker": "monaco-graphql/esm/graphql.worker.js",
    "json.worker": "monaco-editor/languages/features/json/json.worker.js",
  },
  outdir,
  bundle: true,
  minify: true,
  format: "esm",
  loader: { ".ttf": "dataurl" },
  metafile: true,
});

const folderOf = (input) => input.match(/.*node_modules\/(?:@[^/]+\/)?[^/]+/) ?? [];
const notices = [...new Set(Object.keys(metafile.inputs).flatMap(folderOf))].sort().map((folder) => {
  const read = (file) => readFileSync(`${folder}/${file}`, "utf8");
  const { name, version, license } = JSON.parse(read("package.json"));
  const files = readdirSync(folder).filter((file) => /licen[cs]e|notice/i.test(file));
  return [`=== ${name} ${version} (${license}) ===`, ...files.map(read)].join("\n\n");
});
writeFileSync(`${outdir}/LICENSES.txt`, notices.join("\n\n"));
