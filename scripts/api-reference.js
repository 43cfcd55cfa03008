// Turns API Extractor's model into one Markdown page.

const INTRODUCTION = `# API reference

Generated from the source's comments by \`npm run api\`. Optional members also accept \`undefined\`.
Whatever has \`dispose()\` or \`close()\` works with \`using\`, or \`await using\` if that returns a promise.`;

/** Functions, then what they return, then what they take. */
const KINDS = ['Function', 'Class', 'Interface', 'TypeAlias', 'Variable'];

/** API Extractor gives a suffix to a name that is also a global's. */
const withoutSuffixes = (text) => text.replace(/\b([A-Z]\w*)_\d\b/g, '$1');

function signature(item) {
  const text = withoutSuffixes(item.excerpt.text)
    .replace(/\/\*\*.*?\*\//gs, '')
    .replace(/\s+/g, ' ')
    .replace(/^(export |declare )+| implements .*|;? ?$/g, '')
    .replace(/; }/g, ' }');
  const shown = item.isOptional ? text.replace(/ \| undefined$/, '') : text;
  return shown.includes('`') ? `\`\` ${shown} \`\`` : `\`${shown}\``;
}

function comment(item) {
  const text = item.tsdocComment?.emitAsTsdoc() ?? '';
  return text
    .replace(/^\s*(\/\*\*|\*\/|\*)/gm, '')
    .replace(/\s+/g, ' ')
    .trim();
}

const bullet = (item) => `- ${[signature(item), comment(item)].filter(Boolean).join('<br>')}`;

function section(item) {
  const members = item.members.filter((member) => !member.displayName.startsWith('[Symbol.'));
  const parts = [signature(item), comment(item), members.map(bullet).join('\n')];
  return [`### ${withoutSuffixes(item.displayName)}`, ...parts.filter(Boolean)].join('\n\n');
}

const inOrder = (items) => items.toSorted((a, b) => KINDS.indexOf(a.kind) - KINDS.indexOf(b.kind));

function sections(items) {
  const isAlias = (item) => item.kind === 'TypeAlias' || item.kind === 'Variable';
  const aliases = items.filter(isAlias).map(bullet).join('\n');
  return [
    ...inOrder(items.filter((item) => !isAlias(item))).map(section),
    ...(aliases ? ['### Type aliases', aliases] : []),
  ];
}

/**
 * @param {{ specifier: string, namespace: string, values: string[] }[]} entryPoints
 * @param {readonly import('@microsoft/api-extractor-model').ApiItem[]} items A namespace for each entry
 * point, and the declarations that they use.
 */
export function renderReference(entryPoints, items) {
  const exported = new Set();
  const parts = entryPoints.flatMap(({ specifier, namespace, values }) => {
    const { members } = items.find((item) => item.displayName === namespace);
    for (const member of members) exported.add(withoutSuffixes(member.displayName));
    const names = values.map((value) => `\`${value}\``).join(', ');
    return [`## \`${specifier}\``, `Exports ${names}. The rest are types only.`, ...sections(members)];
  });
  const supporting = items.filter(
    (item) => item.kind !== 'Namespace' && !exported.has(withoutSuffixes(item.displayName)),
  );
  const note = 'The declarations above use these, but they cannot be imported.';
  return `${[INTRODUCTION, ...parts, '## Supporting types', note, ...sections(supporting)].join('\n\n')}\n`;
}
