"""Writes pprof files with chosen events, times, binaries and stacks."""
from pathlib import Path


def varint(number):
    return bytes([number & 127 | 128]) + varint(number >> 7) if number > 127 else bytes([number])


def field(number, value):
    if isinstance(value, int):
        return varint(number << 3) + varint(value)
    return varint(number << 3 | 2) + varint(len(value)) + value


def message(*values):
    """With the fields 1, 2, ..."""
    return b"".join(field(number, value) for number, value in enumerate(values, 1))


def save_pprof(path, events, samples, start=0, seconds=0):
    """`events` maps names to units. A sample is a binary, a stack as "a;b", and its values."""
    strings, binaries, functions, parts = {"": 0}, {}, {}, []

    def text(string):
        return strings.setdefault(string, len(strings))

    def location(binary, name):
        if binary not in binaries:
            number = binaries[binary] = len(binaries) + 1
            parts.append(field(3, message(number, number << 32, number + 1 << 32, 0, text(binary))))
        if (binary, name) not in functions:
            number = functions[binary, name] = len(functions) + 1
            parts.append(field(5, message(number, text(name))))
            address = (binaries[binary] << 32) + 16 * number
            parts.append(field(4, message(number, binaries[binary], address, message(number))))
        return functions[binary, name]

    parts += [field(1, message(text(name), text(unit))) for name, unit in events.items()]
    for binary, stack, *values in samples:
        locations = [location(binary, name) for name in reversed(stack.split(";"))]
        parts.append(field(2, message(*(b"".join(map(varint, numbers))
                                        for numbers in (locations, values)))))
    parts += [field(6, string.encode()) for string in strings]
    parts += [field(9, start * 10**9), field(10, seconds * 10**9)]
    Path(path).write_bytes(b"".join(parts))
    return path
