// What a bundle holds, to and from its file. Keys that a later release adds to the manifest are passed over.

import { checkChoice, checkInteger, checkText, wrongType } from '../base/check.js';
import type {
  CompileRequest,
  DeclaredType,
  FieldFacts,
  GlobalUse,
  KernelSignature,
  ParameterType,
  PrebuiltImage,
} from '../base/signature.js';
import { TEXTURE_USES } from '../base/texture.js';
import { parseArchitecture } from '../compile/architecture.js';
import { damagedBundle, MAX_PARAMETER_BYTES } from '../compile/image/contents.js';
import { checkRequest } from '../compile/request.js';
import { checkSignature, findMismatch } from '../runtime/launch/parameters.js';
import { readBundleFile, writeBundleFile } from './file.js';
import { readParameterLayout, readStruct } from './layouts.js';
import { fields, list, readFlag, table } from './values.js';

/** A compile request that refers to no file. */
export type KeptSource = Omit<CompileRequest, 'directory' | 'includePaths'>;

export interface BundledModule {
  readonly images: readonly PrebuiltImage[];
  readonly source?: KeptSource | undefined;
}

export interface BundledGenerated {
  /** `elementwise` or `reduction`. */
  readonly kind: string;
  readonly name: string;
  readonly spec: Readonly<Record<string, unknown>>;
  /** The version of the way that its code is called. */
  readonly convention: number;
  /** The numbers that its code was generated with, and that its launches must agree with. */
  readonly tuning: Readonly<Record<string, number>>;
  readonly images: readonly PrebuiltImage[];
}

export interface BundleParts {
  /** Absent if there are only generated kernels. */
  readonly module?: BundledModule | undefined;
  readonly generated: readonly BundledGenerated[];
}

function readDeclared(what: string, value: unknown, size: number): DeclaredType {
  const { type, pointeeAlignment, layout } = fields(what, value);
  const types = [type];
  checkSignature(types);
  if (
    type === 'local' ||
    findMismatch({ symbol: what, name: what, parameters: [{ offset: 0, size }] }, types)
  )
    throw wrongType(`${what}.type`, `a type of ${size} bytes`, type);
  return {
    type: type as ParameterType,
    pointeeAlignment: checkInteger(`${what}.pointeeAlignment`, pointeeAlignment, 1),
    ...(type === 'bytes' &&
      layout !== undefined && { layout: readParameterLayout(`${what}.layout`, layout, size) }),
  };
}

function readUses(what: string, value: unknown): Omit<FieldFacts, 'offset'> {
  const { isStoredTo, textureUses } = fields(what, value);
  return {
    ...(isStoredTo !== undefined && { isStoredTo: readFlag(`${what}.isStoredTo`, isStoredTo) }),
    ...(textureUses !== undefined && {
      textureUses: list(`${what}.textureUses`, textureUses, (at, use) => checkChoice(at, use, TEXTURE_USES)),
    }),
  };
}

function readParameter(what: string, value: unknown): KernelSignature['parameters'][number] {
  const { size: given, declared, name, isNeverStoredTo, fields: facts } = fields(what, value);
  const size = checkInteger(`${what}.size`, given, 0, MAX_PARAMETER_BYTES);
  return {
    size,
    ...(declared !== undefined && { declared: readDeclared(`${what}.declared`, declared, size) }),
    ...(name !== undefined && { name: checkText(`${what}.name`, name) }),
    ...readUses(what, value),
    ...(isNeverStoredTo !== undefined && {
      isNeverStoredTo: readFlag(`${what}.isNeverStoredTo`, isNeverStoredTo),
    }),
    ...(facts !== undefined && {
      fields: list(`${what}.fields`, facts, (each, field) => ({
        offset: checkInteger(`${each}.offset`, fields(each, field).offset),
        ...readUses(each, field),
      })),
    }),
  };
}

function readGlobalUse(what: string, value: unknown): GlobalUse {
  const { symbol, isWritten } = fields(what, value);
  return { symbol: checkText(`${what}.symbol`, symbol), isWritten: readFlag(`${what}.isWritten`, isWritten) };
}

function readAxes(what: string, value: unknown): KernelSignature['unguardedAxes'] {
  const [x, y, z, ...others] = list(what, value, readFlag);
  if (x === undefined || y === undefined || z === undefined || others.length > 0)
    throw wrongType(what, 'three booleans', value);
  return [x, y, z];
}

function readKernel(what: string, value: unknown): KernelSignature {
  const {
    symbol,
    name,
    parameters,
    mostAccesses,
    waitsOnEntry,
    globals,
    unguardedAxes,
    isOneBlock,
    fixedBlockAxes,
    syncsGrid,
  } = fields(what, value);
  return {
    symbol: checkText(`${what}.symbol`, symbol),
    name: checkText(`${what}.name`, name),
    parameters: list(`${what}.parameters`, parameters, readParameter),
    mostAccesses: mostAccesses === undefined ? undefined : checkInteger(`${what}.mostAccesses`, mostAccesses),
    waitsOnEntry: waitsOnEntry === true,
    globals: globals === undefined ? undefined : list(`${what}.globals`, globals, readGlobalUse),
    unguardedAxes: unguardedAxes === undefined ? undefined : readAxes(`${what}.unguardedAxes`, unguardedAxes),
    ...(isOneBlock !== undefined && { isOneBlock: readFlag(`${what}.isOneBlock`, isOneBlock) }),
    ...(fixedBlockAxes !== undefined && {
      fixedBlockAxes: readAxes(`${what}.fixedBlockAxes`, fixedBlockAxes),
    }),
    ...(syncsGrid !== undefined && { syncsGrid: readFlag(`${what}.syncsGrid`, syncsGrid) }),
  };
}

function readImage(what: string, value: unknown, code: Uint8Array): PrebuiltImage {
  const { format, architecture, offset, length, kernels, structs } = fields(what, value);
  if (format !== 'cubin' && format !== 'ptx') throw wrongType(`${what}.format`, 'cubin or ptx', format);
  if (typeof architecture !== 'string' || !parseArchitecture(architecture))
    throw wrongType(`${what}.architecture`, 'one such as sm_90', architecture);
  const start = checkInteger(`${what}.offset`, offset, 0, code.length);
  const bytes = code.subarray(start, start + checkInteger(`${what}.length`, length, 0, code.length - start));
  return {
    format,
    architecture,
    bytes,
    kernels: list(`${what}.kernels`, kernels, readKernel),
    structs: structs === undefined ? undefined : list(`${what}.structs`, structs, readStruct),
  };
}

function readImages(what: string, value: unknown, code: Uint8Array): PrebuiltImage[] {
  const images = list(what, value, (each, image) => readImage(each, image, code));
  if (images.length === 0) throw wrongType(what, 'at least one', images);
  return images;
}

export function requestOf(source: KeptSource): CompileRequest {
  return { ...source, directory: undefined, includePaths: [] };
}

function readSource(what: string, value: unknown): KeptSource {
  const { source, fileName, defines, headers, flags, kernels } = fields(what, value);
  const kept = {
    source: checkText(`${what}.source`, source),
    fileName: checkText(`${what}.fileName`, fileName),
    defines: table(`${what}.defines`, defines, checkText),
    headers: table(`${what}.headers`, headers, checkText),
    flags: list(`${what}.flags`, flags, checkText),
    kernels: list(`${what}.kernels`, kernels, checkText),
  };
  checkRequest(requestOf(kept));
  return kept;
}

function readModule(value: unknown, code: Uint8Array): BundledModule {
  const { images, source } = fields('module', value);
  return {
    images: readImages('module.images', images, code),
    source: source === undefined ? undefined : readSource('module.source', source),
  };
}

function readGenerated(what: string, value: unknown, code: Uint8Array): BundledGenerated {
  const { kind, name, spec, convention, tuning, images } = fields(what, value);
  return {
    kind: checkText(`${what}.kind`, kind),
    name: checkText(`${what}.name`, name),
    spec: fields(`${what}.spec`, spec),
    convention: checkInteger(`${what}.convention`, convention, 1),
    tuning: table(`${what}.tuning`, tuning, (each, number) => checkInteger(each, number, 1)),
    images: readImages(`${what}.images`, images, code),
  };
}

/** Throws an `ImageFault` for any bytes that are not a whole bundle. */
export async function decodeBundle(bytes: Uint8Array): Promise<BundleParts> {
  const { manifest, code } = await readBundleFile(bytes);
  try {
    const { module, generated } = fields('the whole', manifest);
    return {
      module: module === undefined ? undefined : readModule(module, code),
      generated: list('generated', generated, (what, value) => readGenerated(what, value, code)),
    };
  } catch (error) {
    throw damagedBundle(`in its manifest, ${(error as Error).message}`);
  }
}

export function encodeBundle({ module, generated }: BundleParts): Promise<Buffer> {
  const pieces: Uint8Array[] = [];
  let end = 0;
  const place = ({ bytes, ...image }: PrebuiltImage) => {
    pieces.push(bytes);
    end += bytes.length;
    return { ...image, offset: end - bytes.length, length: bytes.length };
  };
  const manifest = {
    module: module && { ...module, images: module.images.map(place) },
    generated: generated.map((kernel) => ({ ...kernel, images: kernel.images.map(place) })),
  };
  return writeBundleFile({ manifest, code: Buffer.concat(pieces) });
}
