"""Messages that are published, and jobs that are enqueued."""

from safe_exec.isolation.code import SELF, Call, Expr, Join, Name, Text, chain, names_in, spell
from safe_exec.isolation.names import is_identity, mentions, vocabulary, words
from safe_exec.isolation.resources import Context
from safe_exec.isolation.values import Hole, List, Object, String, Value, Values, holes, strings
from safe_exec.isolation.writes import Site, Write

_BROKERS = vocabulary(
    "queue queues producer publisher kafka kafkajs sqs sns pubsub broker bus topic nats nc rabbit rabbitmq amqp amqplib"
    " pika jms mq bull bullmq celery exchange pulsar kinesis io emitter events"
)
_JOBS = vocabulary("delay applyasync performlater performasync performin performat")  # the receiver is the topic
_CERTAIN = vocabulary("basicpublish sendtask sendtoqueue convertandsend xadd publishwithcontext queuejsonpublish")
_SENDS = vocabulary(
    "publish emit send sendmessage sendmessages sendmessagebatch sendbatch sendandwait produce enqueue add addbulk"
    " writemessages putrecord broadcast lpush rpush"
)
_RECEIVES = vocabulary(
    "subscribe psubscribe consume basicconsume on process worker xread xreadgroup blpop brpop lpop rpop"
    " kafkalistener rabbitlistener jmslistener"
)
_TOPICS = (
    "topic",
    "Topic",
    "channel",
    "queue",
    "routing_key",
    "QueueUrl",
    "TopicArn",
    "topics",
    "queues",
    "destination",
)


def _is_send(site: Site, verb: str, context: Context) -> bool:
    call, scope = site
    if verb in _JOBS:
        is_job = scope.file.language == ("ruby" if verb.startswith("perform") else "python")
        return is_job and call.receiver is not None
    if verb in _CERTAIN:
        return True
    if verb not in _SENDS or len(call.everything) < 1 + (verb == "emit"):  # a lone event is a user interface's
        return False
    clues = context.clues(call.receiver, scope)
    if verb in ("lpush", "rpush"):
        return mentions([spell(arg) for arg in call.args[:2]], vocabulary("queue jobs tasks"))
    if verb == "add":
        is_named = words("".join(names_in(call.receiver)[-1:]))[-1:] == ("queue",) or "Queue" in clues[1:]
        return (
            scope.file.language == "javascript"
            and len(call.args) > 1
            and (is_named or mentions(clues[:1], _BROKERS - {"events"}))
        )
    if verb in ("publish", "produce", "enqueue") and len(call.everything) > 1:
        topic = _topic(call, verb)
        if isinstance(topic, Text | Join) or mentions(names_in(topic), _BROKERS | {"channel", "subject"}):
            return True
    return mentions(clues, _BROKERS | ({"channel", "redis", "sns"} if verb == "publish" else set()))


def _topic(call: Call, verb: str) -> Expr | None:
    args = [arg for arg in call.args if not (isinstance(arg, Name) and arg.name == "ctx")]
    if verb in _JOBS or verb in ("add", "addbulk"):
        return None
    return call.keyword(*_TOPICS) or (args[0] if args and len(args) + len(call.keywords) > 1 else None)


def write(site: Site, context: Context) -> Write | None:
    call, verb = site.call, "".join(words(site.call.method))
    if not _is_send(site, verb, context):
        return None
    evaluator = context.evaluator()
    frame = evaluator.frame(site.scope)
    topic = _topic(call, verb)
    links = [link for link in chain(call) if isinstance(link, Call)]  # io.to(room).emit(...)
    sent: Values = [each for link in links for arg in link.args for each in evaluator.value(arg, frame)]
    sent = [each for each in sent if not (isinstance(each, Hole) and each.path[-1] == "ctx")]
    sent += [each for name, value in call.keywords for each in evaluator.called(name, evaluator.value(value, frame))]
    found = list(holes(sent))
    doubt = ""
    if not context.at_hand(site.scope) or verb in _JOBS:
        whole = [each for each in sent if isinstance(each, Hole)] + [
            hole for hole in found if is_identity(hole.path[-1])
        ]
        doubt = f"the message may belong to a tenant through {whole[0]}" if whole else ""
    doubt = doubt or next((f"the fields of {hole} are set elsewhere" for each in sent for hole in _spread(each)), "")
    if at_hand := context.at_hand(site.scope):
        held = [hole for hole in found if hole.path == (at_hand.holder,)]
        doubt = doubt or (f"{held[0]} holds {at_hand.name}, and is sent whole" if held else "")
    tenants: Values = [hole for hole in found if context.scopes.named_by(hole.path)]
    tenants += [hole for hole in found if any(context.scopes.named_by(each.path) for each in hole.inputs)]
    judgement = context.judge([List((tenants,))], "message or its topic", site.scope, doubt)
    named = [str(each) for each in strings(evaluator.value(topic, frame))] if topic else []
    receiver = [name for name in names_in(call.receiver) if name not in (SELF, "set", "getInstance")]
    value = ", ".join(spell(arg) for arg in call.everything if arg is not topic)
    return Write(site, "queue", named or receiver[-1:] or [call.method], value, judgement)


def _spread(value: Value) -> list[Hole]:
    if isinstance(value, Hole):
        return [value] if value.origin == "call" or value.path[1:] == ("data",) else []
    return list(value.rest) if isinstance(value, Object) else []


def topics_read(site: Site, context: Context) -> list[str]:
    call = site.call
    if "".join(words(call.method)) not in _RECEIVES:
        return []
    evaluator = context.evaluator()
    named = call.keyword(*_TOPICS) or next((arg for arg in call.everything if names_in(arg) != ["ctx"]), None)
    values = evaluator.value(named, evaluator.frame(site.scope))
    listed = [each for value in values if isinstance(value, List) for item in value.items for each in item]
    return [str(each) for each in listed or values if isinstance(each, String)]
