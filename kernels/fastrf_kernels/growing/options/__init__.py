"""Steps that only some recipes use. The plain path compiles and runs none of them."""
