// One attempt at a source, in one dialect: the compiler's passes, and the link.

import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { HostCalls, ProgramOutcome } from '../../addon/host.js';
import { OffloadError } from '../../base/errors.js';
import type { KnownKernel } from '../../base/signature.js';
import type { StructDefinition } from '../../base/value-layout.js';
import { sectionsOfElf } from '../../compile/dwarf/sections.js';
import { ImageFault } from '../../compile/image/contents.js';
import { readElf } from '../../compile/image/elf.js';
import { withKnownSignature } from '../../compile/signature/known-kernel.js';
import { declarationsIn } from '../../compile/signature/probe.js';
import type { DebugPass } from '../../compile/signature/questions.js';
import { findLayouts, needsLayouts } from '../../compile/signature/structs.js';
import { mayDefineStructs, typeNamesIn } from '../../compile/signature/type-names.js';
import { type SourceTree, withRealNames } from '../../compile/source/includes.js';
import { withoutIncludeTrace } from '../../compile/source/source-files.js';
import { type ModuleMap, mapModule } from './check/module-map.js';
import { optionsFor, textToExpand, unitText } from './dialect.js';
import { type CompiledKernel, type Contents, Entries } from './entries.js';
import { checkWarnings, compileError, linkError } from './errors.js';
import { type Expansion, expand, PREPROCESSED_FILE, preprocessingOptions } from './expansion.js';
import { type Dump, dumpFor, startReading, withHostFacts } from './facts.js';
import { runFinalPass } from './final-pass.js';
import { checkUninitialized, devicePart, excludeInitializers, initializedVariables } from './host-code.js';
import type { Job } from './job.js';
import { type Listing, listingSource, readInventory, readListing, readSymbols } from './listing.js';
import { NO_NEEDS, withMarks } from './needs.js';
import { hookOptions, LISTING_OPTIONS, linkOptions, structOptions } from './options.js';
import { withVariablesPlaced } from './placement.js';
import { RESTRICTION_OPTIONS, restrictions } from './restrictions.js';
import { readMarks } from './source-marks.js';
import { runCompiler } from './toolchain.js';
import { type Installed, installedInputs } from './toolkit.js';
import { areBuiltIn, HEADER_FOLDER, withWorkspace } from './workspace.js';

export interface Metadata extends Contents {
  readonly structs: readonly StructDefinition[];
  readonly log: string;
  readonly installed: Installed | undefined;
  /** Set if it was compiled for checking. */
  readonly map?: ModuleMap | undefined;
}

export interface CompiledLibrary extends Metadata {
  readonly bytes: Uint8Array;
  readonly names: Pick<SourceTree, 'realNames'>;
  readonly fromCache: boolean;
}

/** What is found out before the source is optimised. */
interface Survey {
  readonly listing: Listing;
  /** Variables that may need an initialiser to run. */
  readonly initialized: readonly string[];
  readonly log: string;
  describe(kernels: readonly CompiledKernel[]): Promise<CompiledKernel[]>;
}

function surveyOf(known: KnownKernel): Survey {
  const { symbol, sharedBytes } = known;
  const kernel = { symbol, name: symbol, isRequested: false, staticSharedBytes: sharedBytes };
  return {
    listing: { kernels: [kernel], globals: [], dynamicShared: [], needs: NO_NEEDS },
    initialized: [],
    log: '',
    describe: async (kernels) =>
      kernels.map((each) => ({ ...each, layout: withKnownSignature(each.layout, known) })),
  };
}

async function readObject<T>(
  path: string,
  label: string,
  read: (object: Buffer) => T | Promise<T>,
): Promise<T> {
  const object = await readFile(path);
  try {
    return await read(object);
  } catch (error) {
    if (!(error instanceof ImageFault)) throw error;
    const message = `Cannot compile ${label}: the compiler's object file is unusable, as ${error.message}. Check CXX.`;
    throw new OffloadError('COMPILE_FAILED', message);
  }
}

/** `Promise.all`, except that a failure waits for the other, which may still be using the workspace. */
async function allEnded<A, B>(work: readonly [Promise<A>, Promise<B>]): Promise<[A, B]> {
  await Promise.allSettled(work);
  return Promise.all(work);
}

class Build {
  readonly #calls: HostCalls;
  readonly #job: Job;
  readonly #folder: string;

  constructor(calls: HostCalls, job: Job, folder: string) {
    this.#calls = calls;
    this.#job = job;
    this.#folder = folder;
  }

  async run(): Promise<CompiledLibrary> {
    const { tree, label, known, dialect } = this.#job;
    const [object, library] = [join(this.#folder, 'module.o'), join(this.#folder, 'module.so')];
    const expansion = dialect.isExpanded ? await this.#expand() : undefined;
    const { listing, initialized, log, describe } = known ? surveyOf(known) : await this.#survey(expansion);
    const entries = new Entries(listing, declarationsIn([tree.source, ...tree.headers.values()]));
    const pass = {
      ...{
        toolchain: this.#job.toolchain,
        needs: listing.needs,
        purpose: this.#job.purpose,
        folder: this.#folder,
      },
      compile: (options: readonly string[]) => this.#compileUnit('module.cpp', entries.source, options),
      run: (options: readonly string[]) => this.#run([...this.#job.options, ...options]),
    };
    for (;;) {
      const { status, output } = await runFinalPass(pass, object);
      if (status === 0) break;
      if (!entries.dropUnreachable(output)) throw compileError(output, label);
    }
    const { kernels, globals } = await readObject(object, label, (bytes) => entries.read(bytes, label));
    const { isChecked } = this.#job.purpose;
    const bytes = await readFile(object);
    excludeInitializers(bytes);
    await writeFile(object, withVariablesPlaced(bytes, isChecked));
    if (initialized.length > 0) await this.#checkInitializers(entries, initialized);

    const [linked, described] = await allEnded([
      this.#run([object, '-o', library, ...linkOptions(this.#job.purpose)]),
      this.#withStructs(entries, { kernels, globals }).then(async (laidOut) => ({
        ...laidOut,
        kernels: await describe(laidOut.kernels),
      })),
    ]);
    if (linked.status !== 0) throw linkError(linked.output, label, expansion?.refusals);
    const names = { realNames: tree.realNames };
    return {
      ...described,
      globals,
      log,
      installed: await this.#installed(expansion),
      map: isChecked
        ? await readObject(library, label, (bytes) =>
            mapModule(bytes, tree, [this.#folder, HEADER_FOLDER, ...this.#job.toolkit], listing.needs),
          )
        : undefined,
      bytes: await readFile(library),
      names,
      fromCache: false,
    };
  }

  /** Even without the system's folders, the compiler has those that CXX and its variables name. */
  async #installed(expansion: Expansion | undefined): Promise<Installed | undefined> {
    const { tree, dialect, toolkit } = this.#job;
    const isWhole = dialect.library === 'system';
    if (!isWhole && (await areBuiltIn(tree.unresolved))) return undefined;
    const { files } = expansion ?? (await this.#expand());
    return installedInputs(isWhole ? toolkit : undefined, files);
  }

  async #expand(): Promise<Expansion> {
    const options = [
      ...preprocessingOptions(this.#job.toolchain),
      '-o',
      join(this.#folder, PREPROCESSED_FILE),
    ];
    const { status, output } = await this.#compileText(
      'source.cpp',
      textToExpand(this.#job.dialect),
      options,
    );
    if (status !== 0) throw compileError(output, this.#job.label);
    return expand(this.#folder, output);
  }

  async #checkInitializers(entries: Entries, variables: readonly string[]): Promise<void> {
    const object = join(this.#folder, 'initializers.o');
    // Otherwise GCC keeps code to register even a destructor that does nothing.
    const options = [...LISTING_OPTIONS, '-w', '-O2', '-fno-use-cxa-atexit', '-c', '-o', object];
    const { status, output } = await this.#compileUnit('initializers.cpp', entries.source, options);
    if (status !== 0) throw compileError(output, this.#job.label);
    await readObject(object, this.#job.label, (bytes) =>
      checkUninitialized(bytes, variables, this.#job.label),
    );
  }

  async #survey(expansion: Expansion | undefined): Promise<Survey> {
    const { label, instances } = this.#job;
    const dump = dumpFor(this.#job.toolchain, this.#folder);
    const appendix = listingSource(instances);
    const [listed] = await allEnded([
      this.#compileObject(appendix, [
        ...LISTING_OPTIONS,
        ...hookOptions(this.#job.toolchain),
        ...RESTRICTION_OPTIONS,
        ...dump.listingOptions,
      ]),
      this.#compileDump(appendix, dump),
    ]);
    if (listed.status !== 0) throw compileError(listed.output, label);
    checkWarnings(listed.output, label);
    const [whole, symbols, inventory] = await readObject(
      join(this.#folder, 'module.o'),
      label,
      (bytes) => [readListing(bytes, instances, label), readSymbols(bytes), readInventory(bytes)] as const,
    );
    const marks = readMarks([this.#job.tree.source, ...this.#job.tree.headers.values()]);
    const restrict = await restrictions(inventory, marks, { label, folder: this.#folder, dump });
    const listing =
      expansion && this.#job.dialect.library === 'system'
        ? devicePart(whole, inventory, expansion, label)
        : whole;
    const subject = startReading(dump, symbols);
    return {
      listing: { ...listing, needs: withMarks(listing.needs, marks, listing.dynamicShared.length > 0) },
      initialized: initializedVariables(inventory),
      log: `${expansion?.log ?? ''}${listed.output}`.trim(),
      describe: (kernels) => withHostFacts(kernels, subject).then(restrict),
    };
  }

  /** A pass that fails leaves the structs as bytes. */
  async #withStructs(
    entries: Entries,
    { kernels, globals }: Contents,
  ): Promise<Pick<Metadata, 'kernels' | 'structs'>> {
    const { tree, known, toolchain, instances } = this.#job;
    const texts = [tree.source, ...tree.headers.values()];
    const layouts = kernels.map(({ layout }) => layout);
    if (known || !needsLayouts(layouts, globals.length > 0, () => mayDefineStructs(texts)))
      return { kernels, structs: [] };
    const object = join(this.#folder, 'structs.o');
    const options = [...LISTING_OPTIONS, ...structOptions(toolchain), '-c', '-o', object];
    const pass: DebugPass = async (appendix) => {
      const { status, output } = await this.#compileUnit(
        'structs.cpp',
        listingSource(instances) + appendix,
        options,
      );
      if (status !== 0) return output;
      const bytes = await readFile(object);
      return () => sectionsOfElf(readElf(bytes));
    };
    const found = await findLayouts(pass, layouts, entries.addresses, typeNamesIn(texts));
    const laidOut = kernels.map((kernel, index) => ({
      ...kernel,
      layout: found.kernels[index] ?? kernel.layout,
    }));
    return { kernels: laidOut, structs: found.structs };
  }

  #compileObject(appendix: string, options: readonly string[]): Promise<ProgramOutcome> {
    return this.#compileUnit('module.cpp', appendix, [
      ...options,
      '-c',
      '-o',
      join(this.#folder, 'module.o'),
    ]);
  }

  /** A failure leaves no dump, and so only makes less known of the kernels. */
  async #compileDump(appendix: string, { ownOptions }: Dump): Promise<void> {
    if (ownOptions) await this.#compileUnit('dump.cpp', appendix, [...LISTING_OPTIONS, ...ownOptions]);
  }

  #compileUnit(name: string, appendix: string, options: readonly string[]): Promise<ProgramOutcome> {
    return this.#compileText(name, unitText(this.#job.dialect) + appendix, options);
  }

  async #compileText(name: string, text: string, options: readonly string[]): Promise<ProgramOutcome> {
    const main = join(this.#folder, name);
    await writeFile(main, text);
    return this.#run([
      ...optionsFor(this.#job.dialect, this.#job.options, this.#folder, this.#job.toolkit),
      main,
      ...options,
    ]);
  }

  async #run(options: readonly string[]): Promise<ProgramOutcome> {
    const { toolchain, tree } = this.#job;
    const outcome = await runCompiler(this.#calls, [...toolchain.command, ...options], this.#folder);
    return { ...outcome, output: withRealNames(withoutIncludeTrace(outcome.output, this.#folder), tree) };
  }
}

export function build(calls: HostCalls, job: Job): Promise<CompiledLibrary> {
  return withWorkspace(job.tree, job.dialect.library, (folder) => new Build(calls, job, folder).run());
}
