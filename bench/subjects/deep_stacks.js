// Parses, evaluates and prints random expressions by recursion, for deep and varied stacks.
let seed = 1;
const random = (limit) => (seed = (seed * 48271) % 2147483647) % limit;

function generate(depth) {
  if (depth === 0) return String(1 + random(999));
  const parts = [generate(depth - 1), random(4) ? generate(random(2)) : generate(depth >> 1)];
  return `(${(random(2) ? parts : parts.reverse()).join(" " + "+-*"[random(3)] + " ")})`;
}

function parse(tokens) {
  const token = tokens.pop();
  if (token !== "(") return { value: Number(token) };
  const node = { operands: [parse(tokens)], operator: tokens.pop() };
  node.operands.push(parse(tokens));
  tokens.pop();
  return node;
}

const operators = { "+": (a, b) => a + b, "-": (a, b) => a - b, "*": (a, b) => (a * b) % 1000003n };
const evaluate = (node) =>
  node.operands ? node.operands.map(evaluate).reduce(operators[node.operator]) : BigInt(node.value);

const seconds = Number(process.argv[2]);
let total = 0n;
while (process.cpuUsage().user < seconds * 1e6) {
  const tree = parse(generate(10 + random(30)).match(/\d+|\S/g).reverse());
  total += evaluate(JSON.parse(JSON.stringify(tree)));
}
console.log(total);
