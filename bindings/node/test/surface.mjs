// Lists what the declarations promise, one promise a line. Run it to add new ones to the snapshot.

import { readdirSync, readFileSync, writeFileSync } from "node:fs";
import { fileURLToPath } from "node:url";
import ts from "typescript";

const TYPES = new URL("../types/", import.meta.url);
const SNAPSHOT = new URL("surface.txt", import.meta.url);
const printer = ts.createPrinter({ removeComments: true });

function promisesOf(file) {
  const text = readFileSync(new URL(file, TYPES), "utf8");
  const source = ts.createSourceFile(file, text, ts.ScriptTarget.Latest);
  const print = (node) =>
    printer.printNode(ts.EmitHint.Unspecified, node, source).replace(/\s+/g, " ");
  return source.statements.flatMap((node) => {
    if (ts.isImportDeclaration(node)) return [];
    const isUnion = ts.isTypeAliasDeclaration(node) && ts.isUnionTypeNode(node.type);
    const parts = isUnion ? node.type.types : (node.members ?? node.body?.statements);
    if (parts === undefined) return [print(node)];
    const [head] = print(node).split(isUnion ? " =" : " {");
    return [head, ...parts.map((part) => `${node.name.text}: ${print(part)}`)];
  });
}

export const declared = () =>
  readdirSync(TYPES)
    .filter((file) => file !== "native.d.ts")
    .flatMap(promisesOf);

export const frozen = () => readFileSync(SNAPSHOT, "utf8").split("\n").filter(Boolean);

if (process.argv[1] === fileURLToPath(import.meta.url)) {
  writeFileSync(SNAPSHOT, `${[...new Set([...frozen(), ...declared()])].join("\n")}\n`);
}
