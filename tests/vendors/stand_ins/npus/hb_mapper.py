from hb_compile import main

main(is_nash=False)
