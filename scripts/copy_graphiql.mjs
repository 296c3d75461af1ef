// Copies GraphiQL's ready-made bundles, with their licences: node copy_graphiql.mjs FOLDER
import { cpSync } from "node:fs";
import { basename, join } from "node:path";

const bundles = {
  graphiql: ["graphiql.min.js", "graphiql.min.css"],
  react: ["umd/react.production.min.js"],
  "react-dom": ["umd/react-dom.production.min.js"],
};

for (const [name, files] of Object.entries(bundles)) {
  const copy = (file, as) => cpSync(join("node_modules", name, file), join(process.argv[2], as));
  files.forEach((file) => copy(file, basename(file)));
  copy("LICENSE", `${name}.LICENSE.txt`);
}
