"""Ruby. Every method is a property, since it is called by naming it."""

from tree_sitter import Node

from safe_exec.isolation.code import (
    NULL,
    SELF,
    SPREAD,
    Either,
    Expr,
    Items,
    Join,
    Member,
    Name,
    Parameter,
    Record,
    Scope,
    Text,
)
from safe_exec.isolation.languages.reader import Reader, kinds

_LITERAL = kinds("string_content heredoc_content escape_sequence")
_ITERATORS = kinds("each map flat_map find_each each_with_index filter_map")


class Ruby(Reader):
    NAMES = kinds("identifier constant global_variable class_variable self")
    LITERALS = kinds("integer float true false")
    NULLS = kinds("nil")
    LISTS = kinds("array string_array symbol_array left_assignment_list right_assignment_list")
    WRAPPERS = kinds("splat_argument block_argument superclass argument_list rescue_modifier")
    BRANCHES = kinds("then else begin do when in_clause block_body parenthesized_statements")
    IGNORED = kinds("regex")

    on_binary = Reader.binary
    on_conditional = Reader.ternary
    on_return = Reader.returning
    on_assignment = on_operator_assignment = Reader.assignment

    def on_string(self, node: Node) -> Expr:
        return self.template(node, "interpolation", _LITERAL)

    on_delimited_symbol = on_bare_string = on_bare_symbol = on_string

    def on_chained_string(self, node: Node) -> Expr:
        return Join(self.each(node))

    def on_simple_symbol(self, node: Node) -> Expr:
        return Text(self.text(node)[1:])

    def on_heredoc_beginning(self, node: Node) -> Expr:
        """The body is a node of its own, which starts where this line ends."""
        root, start = node, self.source.index(b"\n", node.end_byte)
        while root.parent:
            root = root.parent
        body = root.descendant_for_byte_range(start, start + 1)
        while body and body.type != "heredoc_body":
            body = body.parent
        return self.on_string(body) if body and body.start_byte > node.start_byte else NULL

    def on_instance_variable(self, node: Node) -> Expr:
        return Member(Name(SELF, node.start_byte), self.text(node))

    def on_scope_resolution(self, node: Node) -> Expr:
        owner, name = node.child_by_field_name("scope"), self.text_of(node, "name")
        return Member(self.value(owner), name) if owner else Name(name, node.start_byte)

    def on_element_reference(self, node: Node) -> Expr:
        owner, *indexes = self.each(node)
        return self.subscript(node, owner, indexes[0] if len(indexes) == 1 else Items(indexes))

    def on_hash(self, node: Node) -> Expr:
        return Record([self._pair(child) for child in self.children(node)])

    def _pair(self, node: Node) -> tuple[str, Expr]:
        if node.type != "pair":
            return SPREAD, (self.each(node) or [NULL])[0]
        name, value = self.text_of(node, "key").strip(":\"'"), node.child_by_field_name("value")
        return name, self.value(value) if value else Name(name, node.start_byte)

    def on_body_statement(self, node: Node) -> Expr:
        values = [(child.type, self.value(child)) for child in self.children(node)]
        return next((value for kind, value in reversed(values) if kind not in ("rescue", "ensure")), NULL)

    def on_if(self, node: Node) -> Expr:
        return self.ternary(node)

    on_unless = on_elsif = on_if

    def on_if_modifier(self, node: Node) -> Expr:
        self.field(node, "condition")
        until, self.until = self.until, node.end_byte - 1
        value = self.field(node, "body")
        self.until = until
        return value

    on_unless_modifier = on_if_modifier

    def on_case(self, node: Node) -> Expr:
        values = self.each(node)
        return Either(values[1:] if node.child_by_field_name("value") else values)

    def on_call(self, node: Node) -> Expr:
        owner, method = node.child_by_field_name("receiver"), node.child_by_field_name("method")
        name, receiver = self.text(method), self.value(owner)
        callee = Member(receiver, name) if owner else Name(name, node.start_byte)
        args: list[Expr] = []
        keywords: list[tuple[str, Expr]] = []
        for child in self.children(node.child_by_field_name("arguments")):
            if child.type in ("pair", "hash_splat_argument"):
                keywords.append(self._pair(child))
            else:
                args.append(self.value(child))
        if block := node.child_by_field_name("block"):
            args.append(self._function(block, "", receiver if name in _ITERATORS else None))
        if not owner and name in ("include", "extend", "prepend"):
            self.scope.bases += args
        if not owner and name == "belongs_to" and args and isinstance(args[0], Text):
            self.scope.types[f"{args[0].value}_id"] = ""
        call = self.call(node, callee, args, keywords, method.start_byte if method else None)
        call.constructs = name == "new"
        if not owner and name in ("raise", "fail"):
            return NULL
        return call if args or keywords or call.constructs else callee

    def on_class(self, node: Node) -> Expr:
        parent = self.field(node, "superclass")
        with self.inside("class", self.text_of(node, "name").rpartition(":")[2], node) as scope:
            scope.bases += [] if parent is NULL else [parent]
            self.field(node, "body")
        self.bind(scope.name, scope, node)
        return NULL

    on_module = on_class

    def on_method(self, node: Node) -> Expr:
        scope = self._function(node, self.text_of(node, "name"))
        scope.is_property = True
        self.bind(scope.name, scope, node)
        return NULL

    on_singleton_method = on_method

    def on_lambda(self, node: Node) -> Expr:
        return self._function(node, "")

    def on_block(self, node: Node) -> Expr:
        return self.field(node, "body")

    on_do_block = on_block

    def _function(self, node: Node, name: str, iterated: Expr | None = None) -> Scope:
        with self.inside("function", name, node) as scope:
            for child in self.children(node.child_by_field_name("parameters")):
                default = child.child_by_field_name("value")
                parameter = Parameter(self.text_of(child, "name") or self.text(child), default and self.value(default))
                if "splat" in child.type:
                    parameter = parameter._replace(gathers="keywords" if "hash" in child.type else "positional")
                scope.parameters.append(parameter)
                if isinstance(iterated, Items):
                    self.loop(child, Name(parameter.name, child.start_byte), iterated)
            scope.returns.append(self.field(node, "body"))
        return scope
