"""A web application, for gunicorn."""

import json
import sqlite3

from flask import Flask, render_template_string, request

app = Flask(__name__)
PAGE = "<ul>{% for item in items %}<li>{{ item.name | e }}: {{ item.price }}{% endfor %}</ul>"


class Cart:
    def __init__(self, size):
        with sqlite3.connect(":memory:") as database:
            database.execute("create table items (name, price)")
            database.executemany("insert into items values (?, ?)",
                                 ((f"part-{n * 7919 % 1000}", n / 7) for n in range(size)))
            self.items = [{"name": name, "price": price}
                          for name, price in database.execute("select * from items")]

    def sort(self):
        self.items.sort(key=lambda item: item["name"])


@app.route("/cart")
def show_cart():
    cart = Cart(int(request.args["size"]))
    cart.sort()
    return render_template_string(PAGE, items=json.loads(json.dumps(cart.items)))
