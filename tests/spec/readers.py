"""Specs as readers that others wrote see them, flattened to {path: value} like `Spec.leaves`."""

import io
import json
import re

from google.protobuf import descriptor_pb2, descriptor_pool, message_factory, text_format
from omegaconf import OmegaConf

Field = descriptor_pb2.FieldDescriptorProto
# A parsed message does not tell `a: [1]` from `a: 1`, so the field's JSON name carries that.
_WRITTEN_AS_LIST = "list:"


def read_elsewhere(spec, resolve=False):
    text = spec.data.decode("utf-8-sig")
    if spec.syntax == "prototext":
        return dict(_flatten(_read_prototext(text)))
    if spec.syntax == "json":
        return dict(_flatten(json.loads(text)))
    return dict(_flatten(OmegaConf.to_container(OmegaConf.load(io.StringIO(text)), resolve=resolve)))


def _flatten(value, path=""):
    if isinstance(value, dict):
        for key, child in value.items():
            step = f".{key}" if re.fullmatch(r"[^.\[\]]+", str(key)) else f"[{json.dumps(str(key))}]"
            yield from _flatten(child, (path + step).removeprefix("."))
    elif isinstance(value, _Occurrences) or _holds_dict(value):
        for index, item in enumerate(value):
            yield from _flatten(item, f"{path}[{index}]")
    else:
        yield path, value


def _holds_dict(value):
    return isinstance(value, dict) or (isinstance(value, list) and any(map(_holds_dict, value)))


class _Occurrences(list):
    """A protobuf field that is written more than once."""


def _read_prototext(text):
    message = _message_for(text)
    text_format.Parse(text, message)
    return _as_dict(message)


def _as_dict(message):
    fields = {}
    for field, items in message.ListFields():
        if field.message_type:
            items = [_as_dict(item) for item in items]
        elif field.enum_type:
            items = [field.enum_type.values_by_number[item].name for item in items]
        if field.json_name.startswith(_WRITTEN_AS_LIST):
            fields[field.name] = list(items)
        else:
            fields[field.name] = items[0] if len(items) == 1 else _Occurrences(items)
    return fields


def _message_for(text):
    """An empty message whose type fits `text`, guessed from protobuf's own tokens. All fields repeat."""
    file = descriptor_pb2.FileDescriptorProto(name="spec.proto")
    _describe(text_format.Tokenizer(text.split("\n")), file.message_type.add(name="Spec"))
    pool = descriptor_pool.DescriptorPool()
    pool.Add(file)
    return message_factory.GetMessageClass(pool.FindMessageTypeByName("Spec"))()


def _describe(tokens, message):
    while not (tokens.AtEnd() or tokens.TryConsume("}") or tokens.TryConsume(">")):
        name = tokens.ConsumeIdentifier()
        field = _named(message.field, name)
        field.number, field.label = field.number or len(message.field), Field.LABEL_REPEATED
        tokens.TryConsume(":")
        if tokens.TryConsume("["):
            field.json_name = _WRITTEN_AS_LIST + name
            while not tokens.TryConsume("]"):
                _describe_value(tokens, message, field)
                tokens.TryConsume(",")
        else:
            _describe_value(tokens, message, field)
        if not tokens.TryConsume(","):
            tokens.TryConsume(";")


def _describe_value(tokens, message, field):
    token = tokens.token
    if tokens.TryConsume("{") or tokens.TryConsume("<"):
        field.type, field.type_name = Field.TYPE_MESSAGE, f"{field.name}_Message"
        _describe(tokens, _named(message.nested_type, field.type_name))
        return
    if token[0] in "'\"":
        field.type = Field.TYPE_STRING
        tokens.ConsumeString()
        return
    if token.lower() in ("true", "false"):
        field.type = Field.TYPE_BOOL
    elif token[0].isalpha():
        # An enum's names share the scope around it, so each enum gets a message to itself.
        scope = _named(message.nested_type, f"{field.name}_Scope")
        field.type, field.type_name = Field.TYPE_ENUM, f"{scope.name}.Enum"
        names = _named(scope.enum_type, "Enum").value
        name = _named(names, token)
        name.number = name.number or len(names)
    else:
        field.type = Field.TYPE_DOUBLE
    tokens.NextToken()


def _named(container, name):
    return next((item for item in container if item.name == name), None) or container.add(name=name)
