// Has TypeDoc write the built types as one page. Its options are in typedoc.json.
import { readFileSync, writeFileSync } from 'node:fs';
import { resolve } from 'node:path';
import { Application, Comment, Converter, ReflectionKind } from 'typedoc';
import { MarkdownTheme, ModuleRouter } from 'typedoc-plugin-markdown';

const INTRODUCTION = `Generated from the source's comments by \`npm run api\`. Optional members also accept \`undefined\`.
Whatever has \`dispose()\` or \`close()\` works with \`using\`, or \`await using\` if that returns a promise.
The examples [go on from the README's](install.md#reading-the-samples). Supporting types appear in other declarations, but cannot be imported.`;

/** What has no page of its own is written on its parent's. */
class OnePageRouter extends ModuleRouter {
  buildChildPages() {}
}

/** Leaves out the headings and sections that would repeat a signature. */
class BriefTheme extends MarkdownTheme {
  getRenderContext(page) {
    const context = super.getRenderContext(page);
    const { partials } = context;
    const { conditionalType, memberTitle, unionType } = partials;
    const listed = (signatures, options) =>
      signatures.map((signature) => partials.signature(signature, options)).join('\n\n');
    partials.signatures = (member, options) => listed(member.signatures, options);
    partials.accessor = ({ getSignature, setSignature }, options) =>
      Object.entries({ get: getSignature, set: setSignature })
        .map(([accessor, signature]) => listed(signature ? [signature] : [], { ...options, accessor }))
        .join('\n\n');
    partials.signatureReturns = () => '';
    partials.inheritance = () => '';
    // No signature shows the type parameters of a class or an interface.
    partials.memberTitle = (member) =>
      member.kindOf(ReflectionKind.ClassOrInterface) && member.typeParameters
        ? `${memberTitle(member)}\\<${member.typeParameters.map(({ name }) => name).join(', ')}\\>`
        : memberTitle(member);
    // The plugin drops the parentheses that a conditional type needs in a union.
    const inUnion = new Set();
    partials.unionType = (union) => {
      for (const type of union.types) inUnion.add(type);
      return unionType(union);
    };
    partials.conditionalType = (type) =>
      inUnion.has(type) ? `(${conditionalType(type)})` : conditionalType(type);
    return context;
  }
}

/** TypeDoc would show what a constraint comes to, which for `ArrayFor<T>` is twelve classes. */
function keepConstraintsAsWritten(context, signature, declaration) {
  for (const [index, { constraint }] of declaration?.typeParameters?.entries() ?? []) {
    if (constraint) signature.typeParameters[index].type = context.converter.convertType(context, constraint);
  }
}

function removeRepeatedMembers({ project }) {
  for (const member of project.getReflectionsByKind(ReflectionKind.ClassMember)) {
    // The introduction speaks for the symbols.
    if (member.flags.isInherited || member.name.startsWith('[')) project.removeReflection(member);
  }
}

/** Until TypeDoc sorts them, the modules are in the order of the entry points. */
function describeModules({ project }, entryPoints) {
  for (const [index, { specifier, values }] of entryPoints.entries()) {
    const text = `Exports ${values.map((name) => `\`${name}\``).join(', ')}. The rest are types only.`;
    Object.assign(project.children[index], {
      name: specifier,
      comment: new Comment([{ kind: 'text', text }]),
    });
  }
}

/**
 * @param {{ specifier: string, types: string, values: string[] }[]} entryPoints
 * @param {string} folder For scratch files.
 */
export async function renderReference(entryPoints, folder) {
  const files = entryPoints.map(({ types }) => resolve(types));
  const tsconfig = `${folder}/tsconfig.json`;
  writeFileSync(tsconfig, JSON.stringify({ extends: resolve('tsconfig.json'), include: [], files }));
  const app = await Application.bootstrapWithPlugins({
    entryPoints: files,
    tsconfig,
    out: `${folder}/reference`,
    router: 'one-page',
    theme: 'brief',
  });
  app.renderer.defineRouter('one-page', OnePageRouter);
  app.renderer.defineTheme('brief', BriefTheme);
  app.renderer.markdownHooks.on('content.begin', () => INTRODUCTION);
  app.converter.on(Converter.EVENT_CREATE_SIGNATURE, keepConstraintsAsWritten);
  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, (context) => describeModules(context, entryPoints));
  // The low priority lets the supporting types be added first.
  app.converter.on(Converter.EVENT_RESOLVE_BEGIN, removeRepeatedMembers, -1);

  const project = await app.convert();
  if (project) await app.generateOutputs(project);
  if (!project || app.logger.hasErrors()) throw new Error('TypeDoc failed; see above');
  // A function's example would have a heading of the function's own level.
  return readFileSync(`${folder}/reference/README.md`, 'utf8').replace(/^#+ Example$/gm, '**Example**');
}
