// JSON values as the YAML that people know them in.

/** @param {unknown} value */
function scalar(value) {
  const plain = typeof value === "string" && /^[a-z/]([\w./:@ -]*[\w./@-])?$/i.test(value) && !value.includes(": ")
    && !/^(true|false|null|yes|no|on|off|y|n)$/i.test(value);
  return plain ? value : JSON.stringify(value);
}

/**
 * @param {unknown} value
 * @returns {value is object}
 */
function isBlock(value) {
  return typeof value === "object" && value !== null && Object.keys(value).length > 0;
}

/** @param {string} line */
function indent(line) {
  return `  ${line}`;
}

/**
 * @param {unknown} value
 * @returns {string[]}
 */
export function yamlLines(value) {
  if (typeof value === "string" && value.includes("\n")) {
    return [value.endsWith("\n") ? "|" : "|-", ...value.replace(/\n$/, "").split("\n").map(indent)];
  }
  if (!isBlock(value)) return [scalar(value)];
  return Object.entries(value).flatMap(([key, item]) => {
    const lines = yamlLines(item);
    if (Array.isArray(value)) return [`- ${lines[0]}`, ...lines.slice(1).map(indent)];
    return isBlock(item) ? [`${scalar(key)}:`, ...lines.map(indent)] : [`${scalar(key)}: ${lines[0]}`, ...lines.slice(1)];
  });
}
