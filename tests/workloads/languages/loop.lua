-- A loop that LuaJIT compiles, and whose remainder the interpreter leaves to a subroutine.
local x = 1
while os.clock() < 0.4 do
  for i = 1, 100000 do x = (x * 31 + i) % 65521 end
end
