"""The commands that help to build an operator. `trimtab run` loads none of them."""
