"""Files from an old protoc import under ``tf1rl run``."""

import pytest
from google.protobuf import descriptor_pb2

Field = descriptor_pb2.FieldDescriptorProto


def generated(name, field, literal, imports=""):
    """The outline of such a file, with one message of one field."""
    file = descriptor_pb2.FileDescriptorProto(name=f"{name}.proto", dependency=["inner.proto"] if imports else [])
    file.message_type.add(name=name.title()).field.add(name="value", number=1, label=Field.LABEL_OPTIONAL, **field)
    return f"""
        from google.protobuf import descriptor as _descriptor
        {imports}
        DESCRIPTOR = _descriptor.FileDescriptor(name="{name}.proto", serialized_pb={literal(file.SerializeToString())})
        _FIELD = _descriptor.FieldDescriptor(name="value", full_name="{name.title()}.value")
    """


@pytest.mark.parametrize("literal", [repr, lambda data: f"_b({data.decode('latin1')!r})"])
def test_messages_of_one_file_nest_in_those_of_another(old, literal):
    script = """
        from outer_pb2 import Outer
        print(Outer.FromString(Outer(value={"value": 3}).SerializeToString()).value.value)
    """
    inner = generated("inner", {"type": Field.TYPE_INT32}, literal)
    outer = generated("outer", {"type": Field.TYPE_MESSAGE, "type_name": ".Inner"}, literal, "import inner_pb2")
    assert old({"s.py": script, "inner_pb2.py": inner, "outer_pb2.py": outer}).stdout == "3\n"
