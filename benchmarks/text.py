"""Text for the workloads. It depends only on the seed, and compresses about as well as real logs."""

import json
import random

WINDOW = 64_000
SMALL, LARGE, LARGE_EVERY = 2_000, 200_000, 25

# ruff: noqa: SIM905
SERVICES = "billing checkout search ingest auth gateway ledger mailer catalog scheduler".split()
PEOPLE = "Amara Björn Chen Dalia Emeka Farid Greta Hiro Inés Jonas Kavya Lucía".split()
THINGS = """cache index replica queue certificate migration webhook snapshot shard cursor lease
    invoice manifest token partition worker schema quota backlog checksum session route""".split()
VERBS = """rebuilt drained rotated throttled reverted audited resized paused replayed flagged
    merged restored pinned evicted rebalanced renewed""".split()
STATES = "stale slow orphaned oversized missing duplicate expired idle locked partial noisy".split()


def line(rng: random.Random) -> str:
    """One line of an operations report: prose, a log entry, a JSON record or a table row."""
    pick, num = rng.choice, rng.randint
    when = f"2026-{num(1, 12):02}-{num(1, 28):02}T{num(0, 23):02}:{num(0, 59):02}:{num(0, 59):02}Z"
    match num(0, 4):
        case 0:
            return (
                f"{pick(PEOPLE)} {pick(VERBS)} the {pick(STATES)} {pick(THINGS)} in {pick(SERVICES)}"
                f" after {num(2, 9000)} requests failed; p95 is now {num(20, 4000)} ms."
            )
        case 1:
            return (
                f"Ticket OPS-{num(1000, 99999)} says the {pick(THINGS)} was {pick(STATES)} until"
                f" {pick(PEOPLE)} {pick(VERBS)} it, so check the {pick(SERVICES)} {pick(THINGS)} too."
            )
        case 2:
            return (
                f"{when} {pick(['INFO', 'WARN', 'ERROR'])} {pick(SERVICES)}[{num(100, 32000)}]"
                f" {pick(VERBS)} {pick(THINGS)} req={rng.getrandbits(48):012x} took={num(1, 9999)}ms"
            )
        case 3:
            return json.dumps(
                {"at": when, "service": pick(SERVICES), pick(THINGS): pick(STATES), "n": num(0, 10**6)}
            )
        case _:
            return f"| {pick(SERVICES)} | {pick(THINGS)} | {rng.uniform(0, 100):.2f}% | {pick(PEOPLE)} |"


def text(rng: random.Random, title: str, size: int) -> str:
    lines, left = [f"# {title}"], size * rng.uniform(0.9, 1.1)
    while left > 0:
        lines.append(line(rng))
        left -= len(lines[-1]) + 1
    return "\n".join(lines)


PHRASES = """订单 退款 物流 延迟 客户 反馈 包装 破损 仓库 已发货 发票 地址 修改 优惠券 无法使用
    客服 回复 满意 商品 质量 尺码 不合适 换货 支付 失败 银行卡 积分 会员
    快递员 联系不上 预约 安装 保修 投诉 处理中""".split()


def tickets(rng: random.Random, count: int) -> dict[str, object]:
    """Support tickets in Chinese, which a tool returns as one line of JSON."""
    rows = [
        {
            "编号": f"{rng.getrandbits(40):010x}",
            "金额": round(rng.uniform(1, 5000), 2),
            "内容": "，".join("".join(rng.choices(PHRASES, k=4)) for _ in range(rng.randint(2, 6))) + "。",
        }
        for _ in range(count)
    ]
    return {"工单": rows}
