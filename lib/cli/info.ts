import { formatBytes } from '../base/check.js';
import { type Command, columns, parseArguments } from './command.js';
import { type Component, type Finding, type Survey, type SurveyedDevice, survey } from './survey.js';

const TITLES: Readonly<Record<Component, string>> = {
  addon: 'Addon',
  cudaDriver: 'CUDA driver',
  nvrtc: 'NVRTC',
  cudaHeaders: 'CUDA headers',
  nvcc: 'nvcc',
  cublas: 'cuBLAS',
  cufft: 'cuFFT',
  cusolver: 'cuSOLVER',
  nccl: 'NCCL',
  opencl: 'OpenCL',
  hostCompiler: 'Host compiler',
  lapack: 'LAPACK',
  cache: 'Cache',
};

function describeFinding({ status, version, path, architectures, problem }: Finding): string {
  if (status !== 'ok') return `${status}: ${problem}`;
  const found = `ok: ${[version, path].filter(Boolean).join(', ')}`;
  return architectures ? `${found}\ncompiles for ${architectures.join(', ')}` : found;
}

function rowsOf(values: object): [string, string][] {
  return Object.entries(values).map(([name, value]) => [
    name,
    Array.isArray(value) ? value.join(' x ') : String(value),
  ]);
}

function section(title: string, values: object | undefined, indent = ''): string[] {
  const rows = rowsOf(values ?? {});
  return rows.length > 0 ? [`${indent}${title}\n${columns(rows, `${indent}  `)}`] : [];
}

function describeDevice(device: SurveyedDevice): string {
  const { id, name, backend: _backend, index: _index, properties, limits, problem, ...facts } = device;
  return [
    ...section(`${id}: ${name}`, { ...facts, totalMemory: formatBytes(facts.totalMemory) }),
    ...(problem ? [`  It does not open: ${problem}`] : []),
    ...section('Limits', limits, '  '),
    ...section('Properties', properties, '  '),
  ].join('\n');
}

/** The libraries come last, where a terminal leaves them in view. */
function describeSurvey({ version, node, platform, glibc, environment, libraries, devices }: Survey): string {
  const findings = Object.entries(libraries).map(([key, finding]) => [
    TITLES[key as Component],
    describeFinding(finding),
  ]);
  return [
    `gpu-offload ${version}, Node ${node}, ${platform}${glibc ? `, glibc ${glibc}` : ''}`,
    ...devices.map(describeDevice),
    ...section('Environment', environment),
    ...section('Libraries', Object.fromEntries(findings)),
  ].join('\n\n');
}

export const info: Command = {
  summary: 'Show the devices and libraries, and how to fix what is missing',
  help: `Usage: gpu-offload info [--json]

Shows every device with its limits and properties, and the libraries that were found.
For each one that is missing, it says why and how to fix it.

It fails only if the native addon does not load, and still prints what it can.`,

  async run(args) {
    parseArguments(args, {}, 0);
    const data = await survey();
    return { data, text: describeSurvey(data), hasFailed: data.libraries.addon.status !== 'ok' };
  },
};
