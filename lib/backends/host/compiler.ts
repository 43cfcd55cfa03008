import { readFile, writeFile } from 'node:fs/promises';
import { join } from 'node:path';
import type { HostCalls, ProgramOutcome } from '../../addon/host.js';
import { hasCode, OffloadError } from '../../base/errors.js';
import type { CompileRequest, KnownKernel } from '../../base/signature.js';
import type { StructDefinition } from '../../base/value-layout.js';
import { type CacheKey, cacheKey, DiskCache } from '../../compile/cache/disk-cache.js';
import { InFlight } from '../../compile/cache/in-flight.js';
import { sectionsOfElf } from '../../compile/dwarf/sections.js';
import { directivesOf, readFlags, valuesOf } from '../../compile/flags.js';
import { ImageFault } from '../../compile/image/contents.js';
import { readElf } from '../../compile/image/elf.js';
import { checkRequest } from '../../compile/request.js';
import { withKnownSignature } from '../../compile/signature/known-kernel.js';
import { declarationsIn } from '../../compile/signature/probe.js';
import { needsLayouts, StructQuestions } from '../../compile/signature/structs.js';
import { mayDefineStructs, typeNamesIn } from '../../compile/signature/type-names.js';
import { resolveIncludes, type SourceTree, withRealNames } from '../../compile/source/includes.js';
import { withoutIncludeTrace } from '../../compile/source/source-files.js';
import { normalizeText } from '../../compile/source/text.js';
import { withGaps } from './check/gaps.js';
import { type ModuleMap, mapModule } from './check/module-map.js';
import { type Dialect, dialectsFor, GENERATED, optionsFor, textToExpand, unitText } from './dialect.js';
import { type CompiledKernel, type Contents, Entries } from './entries.js';
import { checkWarnings, compileError, linkError, nearestError } from './errors.js';
import { type Expansion, expand, PREPROCESSED_FILE, preprocessingOptions } from './expansion.js';
import { type Dump, dumpFor, startReading, withHostFacts } from './facts.js';
import { runFinalPass } from './final-pass.js';
import { translateFlags } from './flags.js';
import { checkUninitialized, devicePart, excludeInitializers, initializedVariables } from './host-code.js';
import { type Listing, listingSource, readInventory, readListing, readSymbols } from './listing.js';
import { NO_NEEDS, withMarks } from './needs.js';
import {
  COMMON_OPTIONS,
  finalOptions,
  hookOptions,
  LISTING_OPTIONS,
  linkOptions,
  type Purpose,
  structOptions,
} from './options.js';
import { RESTRICTION_OPTIONS, restrictions } from './restrictions.js';
import { readMarks } from './source-marks.js';
import { findToolchain, runCompiler, type Toolchain } from './toolchain.js';
import { areUnchanged, findToolkit, type Installed, installedInputs, toolkitsAmong } from './toolkit.js';
import { builtInText, HEADER_FOLDER, withWorkspace } from './workspace.js';

/** Raise this when the generated code or the metadata changes. */
const FORMAT_VERSION = 6;

interface Metadata extends Contents {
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

interface Job {
  readonly label: string;
  readonly toolchain: Toolchain;
  readonly tree: SourceTree;
  readonly options: readonly string[];
  readonly instances: readonly string[];
  readonly known: KnownKernel | undefined;
  readonly purpose: Purpose;
  /** Those of the user's folders that hold the toolkit's headers. */
  readonly toolkits: readonly string[];
  readonly dialect: Dialect;
  /** The folders of the toolkit's headers, for a whole program. */
  readonly toolkit: readonly string[];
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

/** The user's macros are part of the source, after the prelude, which they would otherwise change. */
async function prepare(request: CompileRequest, toolchain: Toolchain, isChecked: boolean): Promise<Job> {
  const flags = readFlags(request.flags, request.fileName);
  const { options, isFused, isDebug } = translateFlags(flags, request.fileName);
  const defines = Object.entries(request.defines).map(([name, value]) => `#define ${name} ${value}`);
  const preamble = ['#line 1 "<options>"', ...defines, ...directivesOf(flags), '#include <assert.h>'];
  const includePaths = [...request.includePaths, ...valuesOf(flags, 'include-path')];
  const { toolkits, skips } = await toolkitsAmong(includePaths);
  const source = [...preamble, normalizeText(request.source)].join('\n');
  const tree = await resolveIncludes({ ...request, source, includePaths, skips });
  const lead = tree.source.split('\n', preamble.length).join('\n');
  const located = `${lead}\n#line 1 "${tree.fileName}"${tree.source.slice(lead.length)}`;
  // The compiler is shown the user's folders only when it may need a file that is not in the tree.
  const userFolders = tree.isComplete ? [] : [request.directory ?? [], includePaths].flat();
  return {
    label: request.fileName,
    toolchain,
    tree: { ...tree, source: located },
    options: [
      ...COMMON_OPTIONS,
      ...options,
      // Free to ignore traps, GCC turns a cast to an integer and back into `trunc`, which can give -0.
      ...(isFused ? [] : [...toolchain.unfused, '-ftrapping-math']),
      ...userFolders.flatMap((folder) => (toolkits.has(folder) ? ['-idirafter', folder] : [`-I${folder}`])),
    ],
    instances: [...new Set(request.kernels)],
    known: request.known,
    toolkits: [...toolkits],
    dialect: GENERATED,
    toolkit: [],
    purpose: { isDebug, isChecked },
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

/** Turns CUDA C++ into a shared library with exact kernel signatures, through a disk cache. */
export class HostCompiler {
  readonly #calls: HostCalls;
  readonly #cache: DiskCache<Metadata>;
  readonly #isChecked: boolean;
  readonly #inFlight = new InFlight<CompiledLibrary>();

  constructor(calls: HostCalls, cacheDir: string, isChecked = false) {
    this.#isChecked = isChecked;
    this.#calls = calls;
    this.#cache = new DiskCache(cacheDir);
  }

  async compile(request: CompileRequest): Promise<CompiledLibrary> {
    checkRequest(request);
    const job = await prepare(request, await findToolchain(this.#calls), this.#isChecked);
    const { tree, toolchain } = job;
    if (!tree.isComplete) return this.#build(job);

    const key = await cacheKey([
      ['host', FORMAT_VERSION],
      [toolchain.command, toolchain.fingerprint, await builtInText()],
      [
        job.options,
        LISTING_OPTIONS,
        finalOptions(toolchain, NO_NEEDS, job.purpose),
        linkOptions(job.purpose),
      ],
      [tree.source, [...tree.headers], job.instances],
      Object.values(job.known ?? {}),
    ]);
    return this.#inFlight.share(key, () => this.#fetchOrBuild(key, job));
  }

  async #fetchOrBuild(key: CacheKey, job: Job): Promise<CompiledLibrary> {
    const entry = await this.#cache.get(key);
    if (entry && (await areUnchanged(entry.metadata.installed, job.toolkits)))
      return {
        ...entry.metadata,
        bytes: entry.bytes,
        names: { realNames: job.tree.realNames },
        fromCache: true,
      };
    const library = await this.#build(job);
    const { kernels, globals, structs, log, installed, map, bytes } = library;
    await this.#cache.set(key, { metadata: { kernels, globals, structs, log, installed, map }, bytes });
    return library;
  }

  async #build(job: Job): Promise<CompiledLibrary> {
    const failures: OffloadError[] = [];
    let toolkit: string[] = [];
    for (const dialect of job.known ? [GENERATED] : dialectsFor(job.tree)) {
      if (dialect.library === 'system') toolkit = await findToolkit(job.toolkits);
      try {
        return await this.#attempt({ ...job, dialect, toolkit });
      } catch (error) {
        if (!hasCode(error, 'COMPILE_FAILED') || error.log === undefined) throw error;
        failures.push(error);
      }
    }
    throw nearestError(failures, job.tree, toolkit.length > 0);
  }

  #attempt(job: Job): Promise<CompiledLibrary> {
    const { tree, label, known, dialect } = job;
    return withWorkspace(tree, dialect.library, async (folder) => {
      const [object, library] = [join(folder, 'module.o'), join(folder, 'module.so')];
      const expansion = dialect.isExpanded ? await this.#expand(job, folder) : undefined;
      const { listing, initialized, log, describe } = known
        ? surveyOf(known)
        : await this.#survey(job, folder, expansion);
      const entries = new Entries(listing, declarationsIn([tree.source, ...tree.headers.values()]));
      const pass = {
        ...{ toolchain: job.toolchain, needs: listing.needs, purpose: job.purpose, folder },
        compile: (options: readonly string[]) =>
          this.#compileUnit(job, folder, 'module.cpp', entries.source, options),
        run: (options: readonly string[]) => this.#run(job, folder, [...job.options, ...options]),
      };
      for (;;) {
        const { status, output } = await runFinalPass(pass, object);
        if (status === 0) break;
        if (!entries.dropUnreachable(output)) throw compileError(output, label);
      }
      const { kernels, globals } = await readObject(object, label, (bytes) => entries.read(bytes, label));
      const bytes = await readFile(object);
      if (excludeInitializers(bytes)) await writeFile(object, bytes);
      if (initialized.length > 0) await this.#checkInitializers(job, folder, entries, initialized);
      const { isChecked } = job.purpose;
      if (isChecked) await writeFile(object, await readObject(object, label, withGaps));

      const [linked, described] = await allEnded([
        this.#run(job, folder, [object, '-o', library, ...linkOptions(job.purpose)]),
        this.#withStructs(job, folder, entries, { kernels, globals }).then(async (laidOut) => ({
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
        installed:
          dialect.library === 'system'
            ? await installedInputs(job.toolkit, expansion?.files ?? [])
            : undefined,
        map: isChecked
          ? await readObject(library, label, (bytes) =>
              mapModule(bytes, tree, [folder, HEADER_FOLDER, ...job.toolkit], listing.needs),
            )
          : undefined,
        bytes: await readFile(library),
        names,
        fromCache: false,
      };
    });
  }

  async #expand(job: Job, folder: string): Promise<Expansion> {
    const options = [...preprocessingOptions(job.toolchain), '-o', join(folder, PREPROCESSED_FILE)];
    const { status, output } = await this.#compileText(
      job,
      folder,
      'source.cpp',
      textToExpand(job.dialect),
      options,
    );
    if (status !== 0) throw compileError(output, job.label);
    return expand(folder, output);
  }

  async #checkInitializers(
    job: Job,
    folder: string,
    entries: Entries,
    variables: readonly string[],
  ): Promise<void> {
    const object = join(folder, 'initializers.o');
    // Otherwise GCC keeps code to register even a destructor that does nothing.
    const options = [...LISTING_OPTIONS, '-w', '-O2', '-fno-use-cxa-atexit', '-c', '-o', object];
    const { status, output } = await this.#compileUnit(
      job,
      folder,
      'initializers.cpp',
      entries.source,
      options,
    );
    if (status !== 0) throw compileError(output, job.label);
    await readObject(object, job.label, (bytes) => checkUninitialized(bytes, variables, job.label));
  }

  async #survey(job: Job, folder: string, expansion: Expansion | undefined): Promise<Survey> {
    const { label, instances } = job;
    const dump = dumpFor(job.toolchain, folder);
    const appendix = listingSource(instances);
    const [listed] = await allEnded([
      this.#compileObject(job, folder, appendix, [
        ...LISTING_OPTIONS,
        ...hookOptions(job.toolchain),
        ...RESTRICTION_OPTIONS,
        ...dump.listingOptions,
      ]),
      this.#compileDump(job, folder, appendix, dump),
    ]);
    if (listed.status !== 0) throw compileError(listed.output, label);
    checkWarnings(listed.output, label);
    const [whole, symbols, inventory] = await readObject(
      join(folder, 'module.o'),
      label,
      (bytes) => [readListing(bytes, instances, label), readSymbols(bytes), readInventory(bytes)] as const,
    );
    const marks = readMarks([job.tree.source, ...job.tree.headers.values()]);
    const restrict = await restrictions(inventory, marks, { label, folder, dump });
    const listing =
      expansion && job.dialect.library === 'system' ? devicePart(whole, inventory, expansion, label) : whole;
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
    job: Job,
    folder: string,
    entries: Entries,
    { kernels, globals }: Contents,
  ): Promise<Pick<Metadata, 'kernels' | 'structs'>> {
    const { tree, known, toolchain, instances } = job;
    const texts = [tree.source, ...tree.headers.values()];
    const layouts = kernels.map(({ layout }) => layout);
    if (known || !needsLayouts(layouts, globals.length > 0, () => mayDefineStructs(texts)))
      return { kernels, structs: [] };
    const questions = new StructQuestions(entries.addresses, typeNamesIn(texts));
    const object = join(folder, 'structs.o');
    const options = [...LISTING_OPTIONS, ...structOptions(toolchain), '-c', '-o', object];
    for (;;) {
      const appendix = listingSource(instances) + questions.source;
      const { status, output } = await this.#compileUnit(job, folder, 'structs.cpp', appendix, options);
      if (status === 0) break;
      if (!questions.dropFailed(output)) return { kernels, structs: [] };
    }
    const bytes = await readFile(object);
    const found = await questions.read(() => sectionsOfElf(readElf(bytes)), layouts);
    const laidOut = kernels.map((kernel, index) => ({
      ...kernel,
      layout: found.kernels[index] ?? kernel.layout,
    }));
    return { kernels: laidOut, structs: found.structs };
  }

  #compileObject(
    job: Job,
    folder: string,
    appendix: string,
    options: readonly string[],
  ): Promise<ProgramOutcome> {
    return this.#compileUnit(job, folder, 'module.cpp', appendix, [
      ...options,
      '-c',
      '-o',
      join(folder, 'module.o'),
    ]);
  }

  /** A failure leaves no dump, and so only makes less known of the kernels. */
  async #compileDump(job: Job, folder: string, appendix: string, { ownOptions }: Dump): Promise<void> {
    if (ownOptions)
      await this.#compileUnit(job, folder, 'dump.cpp', appendix, [...LISTING_OPTIONS, ...ownOptions]);
  }

  #compileUnit(
    job: Job,
    folder: string,
    name: string,
    appendix: string,
    options: readonly string[],
  ): Promise<ProgramOutcome> {
    return this.#compileText(job, folder, name, unitText(job.dialect) + appendix, options);
  }

  async #compileText(
    job: Job,
    folder: string,
    name: string,
    text: string,
    options: readonly string[],
  ): Promise<ProgramOutcome> {
    const main = join(folder, name);
    await writeFile(main, text);
    return this.#run(job, folder, [
      ...optionsFor(job.dialect, job.options, folder, job.toolkit),
      main,
      ...options,
    ]);
  }

  async #run({ toolchain, tree }: Job, folder: string, options: readonly string[]): Promise<ProgramOutcome> {
    const outcome = await runCompiler(this.#calls, [...toolchain.command, ...options], folder);
    return { ...outcome, output: withRealNames(withoutIncludeTrace(outcome.output, folder), tree) };
  }
}
