// Lowers statements.

import type * as acorn from 'acorn';
import { combine } from './arithmetic.js';
import { compareNumbers, equal } from './comparison.js';
import { discard } from './expressions.js';
import type { Join } from './flow.js';
import { load } from './memory.js';
import { type BooleanOperand, type NumberOperand, numberOf, type Operand, UNDEFINED } from './operand.js';
import { bind, initialise, member, namesIn } from './references.js';
import { type Exit, type Lowering, Scope } from './scope.js';
import { refined } from './shape.js';

const ADVICE: Readonly<Record<string, string>> = {
  ThrowStatement: 'a kernel cannot throw. Store a flag in an array, and return',
  TryStatement: 'nothing throws in a kernel, so there is no try. Test with if',
  ForInStatement: 'there is no for...in. Count with for (let i = 0; i < x.length; i++)',
  ClassDeclaration: 'there are no classes. Use objects and functions',
};

/** The statements directly within one. */
export function partsOf(node: acorn.AnyNode): readonly acorn.AnyNode[] {
  const parts = ['body', 'consequent', 'alternate', 'cases', 'init', 'left'].flatMap(
    (key) => (Reflect.get(node, key) ?? []) as acorn.AnyNode | acorn.AnyNode[],
  );
  return parts.filter(({ type }) => /Statement|VariableDeclaration|SwitchCase/.test(type));
}

/** Gives a scope the names that its statements declare. Functions can be called before their declarations. */
export function hoist(lowering: Lowering, scope: Scope, statements: readonly acorn.AnyNode[]): void {
  for (const node of statements) {
    if (node.type === 'VariableDeclaration' && node.kind !== 'var')
      for (const name of node.declarations.flatMap(({ id }) => namesIn(id)))
        scope.declare(name, node.kind === 'const');
    if (node.type === 'FunctionDeclaration' && node.id) {
      const closure = lowering.closure(scope, node);
      lowering.context.flow.state.cells.set(scope.declare(node.id.name, false).cell, closure);
    }
  }
}

function within(
  lowering: Lowering,
  outer: Scope,
  id: string,
  statements: readonly acorn.AnyNode[],
  write: (scope: Scope) => void,
): void {
  const scope = new Scope(lowering.context.target.memo.idOf(id), outer.frame, outer);
  hoist(lowering, scope, statements);
  write(scope);
  scope.close(lowering.context);
}

function withExit({ frame }: Scope, exit: Exit, write: () => void): Operand {
  frame.exits.push(exit);
  try {
    write();
    return UNDEFINED;
  } finally {
    frame.exits.pop();
  }
}

function turn(
  lowering: Lowering,
  scope: Scope,
  body: acorn.Statement,
  labels: readonly string[],
  end: Join,
): void {
  lowering.context.flow.region(`${scope.idOf(body)} turn`, (next) =>
    withExit(scope, { kind: 'loop', labels, end, next }, () => execute(lowering, scope, body)),
  );
}

function leaveUnless(
  { context: { flow } }: Lowering,
  id: string,
  condition: BooleanOperand,
  end: Join,
): void {
  flow.branch(
    `${id} test`,
    condition,
    () => UNDEFINED,
    () => flow.jump(end),
  );
}

function loop(
  lowering: Lowering,
  scope: Scope,
  node: acorn.ForStatement | acorn.WhileStatement | acorn.DoWhileStatement,
  labels: readonly string[],
): void {
  const id = scope.idOf(node);
  lowering.context.flow.loop(id, (end) => {
    const test = () => node.test && leaveUnless(lowering, id, lowering.test(scope, node.test), end);
    if (node.type !== 'DoWhileStatement') test();
    turn(lowering, scope, node.body, labels, end);
    if (node.type === 'DoWhileStatement') test();
    if (node.type === 'ForStatement' && node.update) discard(lowering, scope, node.update);
  });
}

/** A loop over a tuple is written out, so its elements may differ in type. */
function forOf(
  lowering: Lowering,
  scope: Scope,
  node: acorn.ForOfStatement,
  labels: readonly string[],
): void {
  const { context } = lowering;
  const { flow } = context;
  const { left } = node;
  const id = scope.idOf(node);
  const source = lowering.evaluate(scope, node.right);
  const visit = (key: string, end: Join, element: Operand) =>
    within(lowering, scope, `${id} ${key}`, [left], (inner) => {
      const isDeclared = left.type === 'VariableDeclaration';
      bind(
        lowering,
        inner,
        isDeclared ? (left.declarations[0] as acorn.VariableDeclarator).id : left,
        () => element,
        isDeclared,
      );
      turn(lowering, inner, node.body, labels, end);
    });
  if (source.kind === 'tuple') {
    flow.region(id, (end) => {
      for (const key of source.keys) visit(key, end, member(context, source, key));
      return UNDEFINED;
    });
    return;
  }
  if (source.kind !== 'array') throw context.mismatch(source, 'an array or a tuple to go through');
  const cell = `${id} counter`;
  const counter = () => refined(flow.state, flow.state.cells.get(cell) as NumberOperand);
  flow.state.cells.set(cell, numberOf(0));
  flow.loop(id, (end) => {
    leaveUnless(lowering, id, compareNumbers(context, 'lt', counter(), source.length), end);
    visit('element', end, load(context, source, counter()));
    flow.state.cells.set(cell, combine(context, 'add', counter(), numberOf(1)));
  });
}

/** The code of each case follows the end of a region, which lies within that of the next. */
function switchCases(
  lowering: Lowering,
  scope: Scope,
  { cases }: acorn.SwitchStatement,
  given: Operand,
  end: Join,
): void {
  const { context } = lowering;
  const { flow } = context;
  const starts = new Map<number, Join>();
  const bodies = [...cases.keys()].filter((index) => cases[index]?.consequent.length);
  const startOf = (index: number) =>
    starts.get(bodies.find((body) => index >= 0 && body >= index) ?? -1) ?? end;
  const dispatch = (): never => {
    for (const [index, { test }] of cases.entries()) {
      if (!test) continue;
      const matches = context.at(scope.frame.origin.text, test, () =>
        equal(context, true, refined(flow.state, given), lowering.evaluate(scope, test)),
      );
      flow.branch(
        `${scope.idOf(test)} case`,
        matches,
        () => flow.jump(startOf(index)),
        () => UNDEFINED,
      );
    }
    return flow.jump(startOf(cases.findIndex(({ test }) => !test)));
  };
  const upTo = (count: number): Operand => {
    const index = bodies[count - 1];
    if (index === undefined) return dispatch();
    const current = cases[index] as acorn.SwitchCase;
    flow.region(scope.idOf(current), (start) => {
      starts.set(index, start);
      return upTo(count - 1);
    });
    for (const statement of current.consequent) execute(lowering, scope, statement);
    return UNDEFINED;
  };
  upTo(bodies.length);
}

function jump(
  lowering: Lowering,
  { frame }: Scope,
  { type, label }: acorn.BreakStatement | acorn.ContinueStatement,
): never {
  const isBreak = type === 'BreakStatement';
  const { end, next } = frame.exits.findLast(({ kind, labels }) =>
    label ? labels.includes(label.name) : kind === 'loop' || (isBreak && kind === 'switch'),
  ) as Exit;
  return lowering.context.flow.jump(isBreak ? end : (next as Join));
}

function declare(lowering: Lowering, scope: Scope, { kind, declarations }: acorn.VariableDeclaration): void {
  if (kind !== 'var' && kind !== 'let' && kind !== 'const')
    throw lowering.context.refusal('nothing in a kernel needs disposing. Use const');
  for (const { id, init } of declarations) {
    if (!init && kind === 'var') continue;
    const given = init
      ? lowering.evaluate(scope, init)
      : { ...UNDEFINED, reason: 'it has not been assigned to' };
    bind(lowering, scope, id, () => given, true);
  }
}

function executeNode(
  lowering: Lowering,
  scope: Scope,
  node: acorn.AnyNode,
  labels: readonly string[],
): unknown {
  const { flow } = lowering.context;
  const id = scope.idOf(node);
  switch (node.type) {
    case 'EmptyStatement':
    case 'DebuggerStatement':
    case 'FunctionDeclaration':
      return undefined;
    case 'ExpressionStatement':
      return discard(lowering, scope, node.expression);
    case 'VariableDeclaration':
      return declare(lowering, scope, node);
    case 'BlockStatement':
      return within(lowering, scope, id, node.body, (inner) => {
        for (const statement of node.body) execute(lowering, inner, statement);
      });
    case 'IfStatement': {
      const arm = (statement: acorn.Statement | null | undefined) => () => {
        if (statement) execute(lowering, scope, statement);
        return UNDEFINED;
      };
      return flow.branch(id, lowering.test(scope, node.test), arm(node.consequent), arm(node.alternate));
    }
    case 'ForStatement': {
      const { init } = node;
      return within(lowering, scope, id, init ? [init] : [], (inner) => {
        if (init?.type === 'VariableDeclaration') execute(lowering, inner, init);
        else if (init) discard(lowering, inner, init);
        // A function that the first part makes keeps the variables as they were before the first turn.
        const copied = init?.type === 'VariableDeclaration' && init.kind === 'let' ? [init] : [];
        within(lowering, inner, `${id} turns`, copied, (turns) => {
          for (const name of copied.flatMap(({ declarations }) =>
            declarations.flatMap((each) => namesIn(each.id)),
          ))
            initialise(
              lowering.context,
              turns,
              name,
              flow.state.cells.get(inner.find(name)?.cell as string) as Operand,
            );
          loop(lowering, turns, node, labels);
        });
      });
    }
    case 'WhileStatement':
    case 'DoWhileStatement':
      return loop(lowering, scope, node, labels);
    case 'ForOfStatement':
      return forOf(lowering, scope, node, labels);
    case 'SwitchStatement': {
      const given = lowering.evaluate(scope, node.discriminant);
      const statements = node.cases.flatMap(({ consequent }) => consequent);
      return within(lowering, scope, id, statements, (inner) =>
        flow.region(id, (end) =>
          withExit(inner, { kind: 'switch', labels, end }, () =>
            switchCases(lowering, inner, node, given, end),
          ),
        ),
      );
    }
    case 'LabeledStatement': {
      const all = [...labels, node.label.name];
      return flow.region(id, (end) =>
        withExit(scope, { kind: 'label', labels: all, end }, () => execute(lowering, scope, node.body, all)),
      );
    }
    case 'BreakStatement':
    case 'ContinueStatement':
      return jump(lowering, scope, node);
    case 'ReturnStatement':
      return flow.jump(
        scope.frame.end as Join,
        node.argument ? lowering.returned(scope, node.argument) : UNDEFINED,
      );
    default:
      throw lowering.context.refusal(
        ADVICE[node.type] ?? 'a kernel has no such statement. Do that in JavaScript',
      );
  }
}

/** `labels` are those that stand just before it. */
export function execute(
  lowering: Lowering,
  scope: Scope,
  node: acorn.AnyNode,
  labels: readonly string[] = [],
): void {
  lowering.context.at(scope.frame.origin.text, node, () => executeNode(lowering, scope, node, labels));
}
