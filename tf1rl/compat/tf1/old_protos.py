"""Loads the ``_pb2.py`` files that protoc wrote before version 3.19, which today's protobuf refuses to run."""

import ast
from collections.abc import Sequence
from importlib.machinery import ModuleSpec, PathFinder, SourceFileLoader
from pathlib import Path
from types import ModuleType


class OldProtoFinder:
    def find_spec(self, name: str, path: Sequence[str] | None = None, target: object = None) -> ModuleSpec | None:
        if not name.endswith("_pb2") or (spec := PathFinder.find_spec(name, path)) is None:
            return None
        if not isinstance(spec.loader, SourceFileLoader):
            return None
        source = Path(spec.loader.path).read_bytes()
        # protobuf's own descriptor_pb2 still has the old form, beside the new.
        if b"_descriptor.FileDescriptor(" not in source or b"AddSerializedFile(" in source:
            return None
        spec.loader = _OldProtoLoader(name, spec.loader.path)
        return spec


class _OldProtoLoader(SourceFileLoader):
    """Such a file spells out every message, but it also holds the serialised description from which they follow."""

    def exec_module(self, module: ModuleType) -> None:
        from google.protobuf import descriptor_pool
        from google.protobuf.internal import builder

        tree = ast.parse(self.get_data(self.path), self.path)
        imports: list[ast.stmt] = [line for line in tree.body if isinstance(line, ast.Import | ast.ImportFrom)]
        exec(compile(ast.Module(imports, []), self.path, "exec"), vars(module))  # of the files that it builds on
        given = next(one for one in ast.walk(tree) if isinstance(one, ast.keyword) and one.arg == "serialized_pb")
        text = ast.literal_eval(given.value.args[0] if isinstance(given.value, ast.Call) else given.value)
        serialized = text.encode("latin1") if isinstance(text, str) else text
        description = vars(module)["DESCRIPTOR"] = descriptor_pool.Default().AddSerializedFile(serialized)
        builder.BuildMessageAndEnumDescriptors(description, vars(module))
        builder.BuildTopDescriptorsAndMessages(description, module.__name__, vars(module))
