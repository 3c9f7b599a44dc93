"""The verbs that give and take access to a store's server."""

from typing import TYPE_CHECKING

from kg.errors import KgError
from kg.model.actors import Role
from kg.storage import files
from kg.workspace.view import View

if TYPE_CHECKING:
    from kg.storage.tokens import NewToken, Token, TokenList


class Access(View):
    """None of these waits for the store's lock, so a long ingest holds up no revocation."""

    def token(self, action: str, name: str = "", *, role: Role | str = "") -> "NewToken | Token | TokenList":
        """`add`, `list` or `revoke`, as on the command line."""
        if action == "add":
            return self.token_add(name, role=role)
        if action == "revoke":
            return self.token_revoke(name)
        if action == "list":
            return self.token_list()
        raise KgError(f"a token's actions are add, list and revoke, and not {action!r}")

    def token_add(self, name: str, *, role: Role | str) -> "NewToken":
        """Make a token. From now on, the store's server asks every caller for one."""
        from kg.storage import tokens

        if role not in list(Role):
            raise KgError(f"a role is one of {', '.join(Role)}, and not {role!r}")
        if not tokens.is_name(name):
            raise KgError(f"a token's name is 1 to {tokens.LONGEST_NAME} printable characters")
        if not files.exists(self.path):
            with self._session(write=True, create=True):
                pass
        with tokens.opened(self.path) as kept:
            return kept.add(name, Role(role))

    def token_list(self) -> "TokenList":
        from kg.storage import tokens

        self._need_a_store()
        return tokens.listed(self.path)

    def token_revoke(self, name: str) -> "Token":
        """A running server refuses the token, and those who signed in with it, from its next request on."""
        from kg.storage import tokens

        self._need_a_store()
        with tokens.opened(self.path) as kept:
            return kept.revoke(name)

    def _need_a_store(self) -> None:
        if not files.exists(self.path):
            raise KgError(f"there is no store at {self.path}. --store or KG_STORE names one.")
