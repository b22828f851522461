"""Serves the site on a free port. The arguments are its folder, and a user's name and password."""

import secrets
import sys
from pathlib import Path

from django.conf import settings
from django.contrib.auth import get_user_model
from django.core.management import call_command
from django.core.servers.basehttp import ThreadedWSGIServer, WSGIRequestHandler
from django.core.wsgi import get_wsgi_application


def configure(folder):
    settings.configure(
        FOLDER=folder,
        SECRET_KEY=secrets.token_hex(),
        ALLOWED_HOSTS=["127.0.0.1"],
        ROOT_URLCONF=f"{__package__}.urls",
        INSTALLED_APPS=["django.contrib.auth", "django.contrib.contenttypes", "django.contrib.sessions"],
        MIDDLEWARE=[
            f"{__package__}.controls.middleware",
            "django.contrib.sessions.middleware.SessionMiddleware",
            "django.middleware.common.CommonMiddleware",
            "django.middleware.csrf.CsrfViewMiddleware",
            "django.contrib.auth.middleware.AuthenticationMiddleware",
        ],
        DATABASES={
            "default": {
                "ENGINE": "django.db.backends.sqlite3",
                "NAME": folder / "site.db",
                "OPTIONS": {"init_command": "PRAGMA synchronous=OFF", "transaction_mode": "IMMEDIATE"},
            }
        },
        MIGRATION_MODULES={"auth": None, "contenttypes": None, "sessions": None},  # Tables come faster from models.
        TEMPLATES=[
            {
                "BACKEND": "django.template.backends.django.DjangoTemplates",
                "DIRS": [Path(__file__).with_name("templates")],
            }
        ],
        PASSWORD_HASHERS=["django.contrib.auth.hashers.MD5PasswordHasher"],
        LOGIN_REDIRECT_URL="/private/",
        LOGOUT_REDIRECT_URL="/accounts/login/",
        TIME_ZONE="UTC",
        LOGGING={
            "version": 1,
            "disable_existing_loggers": False,
            "handlers": {"stderr": {"class": "logging.StreamHandler"}},
            "root": {"handlers": ["stderr"]},
        },
    )


class Handler(WSGIRequestHandler):
    disable_nagle_algorithm = True  # Or each response on a kept connection waits 40 ms.


def main(folder, user, password):
    configure(Path(folder))
    application = get_wsgi_application()
    call_command("migrate", run_syncdb=True, verbosity=0)
    get_user_model().objects.create_user(user, password=password)
    server = ThreadedWSGIServer(("127.0.0.1", 0), Handler)
    server.set_app(application)
    print(f"Django (http://127.0.0.1:{server.server_port}) started", flush=True)
    server.serve_forever()


main(*sys.argv[1:])
