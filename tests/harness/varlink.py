"""A Varlink client that knows only the specification: NUL framing and the interface language."""

import json
import re

INTERFACE_NAME = r"[A-Za-z](?:-*[A-Za-z0-9])*(?:\.[A-Za-z0-9](?:-*[A-Za-z0-9])*)+"
MEMBER_NAME = r"[A-Z][A-Za-z0-9]*"
FIELD_NAME = r"[A-Za-z](?:_?[A-Za-z0-9])*"
BASIC_TYPES = {"bool": (bool,), "int": (int,), "float": (int, float), "string": (str,),
               "object": (dict,)}


class Interface:
    """A type is a name, or (kind, detail) with the kind "?", "[]", "[string]", struct or enum."""

    def __init__(self, text):
        self.tokens = re.findall(r"->|\[\]|\[string\]|[\w.]+(?:-+[\w.]+)*|\S",
                                 re.sub(r"#.*", "", text))
        self.types, self.methods, self.errors = {}, {}, {}
        self.mentioned = set()
        self.take("interface")
        self.name = self.take(INTERFACE_NAME)
        while self.tokens:
            self.parse_member()
        assert self.mentioned <= set(self.types)

    def take(self, pattern):
        assert re.fullmatch(pattern, self.tokens[0]), f"{pattern} at {self.tokens[:8]}"
        return self.tokens.pop(0)

    def parse_member(self):
        keyword, name = self.take("type|method|error"), self.take(MEMBER_NAME)
        assert name not in {**self.types, **self.methods, **self.errors}
        fields = self.parse_fields()
        if keyword == "method":
            self.take("->")
            self.methods[name] = (fields, self.parse_fields())
        else:
            (self.types if keyword == "type" else self.errors)[name] = fields

    def parse_fields(self):
        self.take(r"\(")
        is_enum = self.tokens[0] != ")" and self.tokens[1] != ":"
        fields = {}
        while self.tokens[0] != ")":
            if fields:
                self.take(",")
            name = self.take(FIELD_NAME)
            assert name not in fields
            fields[name] = None if is_enum else self.take(":") and self.parse_type()
        self.take(r"\)")
        return ("enum" if is_enum else "struct", fields)

    def parse_type(self):
        if self.tokens[0] == "(":
            return self.parse_fields()
        if self.tokens[0] in ("?", "[]", "[string]"):
            assert self.tokens[:2] != ["?", "?"]
            return (self.tokens.pop(0), self.parse_type())
        name = self.take("|".join([*BASIC_TYPES, MEMBER_NAME]))
        self.mentioned |= {name} - set(BASIC_TYPES)
        return name

    def check(self, value, expected, place):
        if isinstance(expected, str) and expected in BASIC_TYPES:
            assert type(value) in BASIC_TYPES[expected], f"{place}: {value!r} is no {expected}"
            return
        kind, detail = self.types[expected] if isinstance(expected, str) else expected
        if kind == "?":
            if value is not None:
                self.check(value, detail, place)
        elif kind == "enum":
            assert value in detail, f"{place}: {value!r}"
        elif kind == "struct":
            assert isinstance(value, dict) and set(value) <= set(detail), f"{place}: {value!r}"
            for name, field in detail.items():
                self.check(value.get(name), field, f"{place}.{name}")
        else:
            assert isinstance(value, list if kind == "[]" else dict), f"{place}: {value!r}"
            for item in value if kind == "[]" else value.values():
                self.check(item, detail, f"{place}[]")


class VarlinkError(Exception):
    def __init__(self, name, parameters):
        super().__init__(name, parameters)
        self.name, self.parameters = name, parameters


class Client:
    """Holds each call and each reply to what the service says about itself."""

    def __init__(self, connection):
        self.connection, self.pending, self.interfaces = connection, b"", {}
        self.info = self.call("org.varlink.service.GetInfo")
        self.interfaces = {
            name: Interface(self.call("org.varlink.service.GetInterfaceDescription",
                                      interface=name)["description"])
            for name in self.info["interfaces"]}

    def send(self, method, parameters, **flags):
        self.check(method, parameters, 0)
        message = {"method": method, "parameters": parameters, **flags}
        self.connection.sendall(json.dumps(message).encode() + b"\0")

    def check(self, method, value, side):
        interface, _, name = method.rpartition(".")
        if interface in self.interfaces and name in self.interfaces[interface].methods:
            declared = self.interfaces[interface]
            declared.check(value, declared.methods[name][side], method)

    def receive(self, method):
        while b"\0" not in self.pending:
            more = self.connection.recv(1 << 20)
            assert more, "The service closed the connection"
            self.pending += more
        message, self.pending = self.pending.split(b"\0", 1)
        reply = json.loads(message)
        assert set(reply) <= {"parameters", "error", "continues"}
        if "error" in reply:
            interface, _, name = reply["error"].rpartition(".")
            declared = self.interfaces[interface]
            declared.check(reply["parameters"], declared.errors[name], name)
            raise VarlinkError(reply["error"], reply["parameters"])
        self.check(method, reply["parameters"], 1)
        return reply

    def call(self, method, **parameters):
        self.send(method, parameters)
        reply = self.receive(method)
        assert not reply.get("continues")
        return reply["parameters"]

    def stream(self, method, **parameters):
        self.send(method, parameters, more=True)
        return self.replies(method)

    def replies(self, method):
        while True:
            reply = self.receive(method)
            yield reply["parameters"]
            if not reply.get("continues"):
                return
