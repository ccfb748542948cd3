-- Requests of five kinds, whose run time depends on their mix as well as on their number.
-- Usage: lua_mix.lua REQUESTS TREES SORTS TEXTS MATRICES COMPILES SEED; the middle five are weights.
local numbers = {}
for index, word in ipairs({...}) do numbers[index] = tonumber(word) end
math.randomseed(numbers[7])

local function tree(depth)
  if depth == 0 then return {} end
  return {tree(depth - 1), tree(depth - 1)}
end

local function count(node)
  return node[1] and 1 + count(node[1]) + count(node[2]) or 1
end

local function grow_tree()
  return count(tree(8))
end

local function sort_scores()
  local scores = {}
  for index = 1, 300 do scores[index] = math.random(1000) end
  table.sort(scores, function(left, right) return left > right end)
  return scores[1]
end

local function rewrite_text()
  local words = {}
  for index = 1, 60 do words[index] = string.format("key%d=%x", index, math.random(1 << 20)) end
  return #table.concat(words, " "):gsub("(%w+)=(%w+)", "%2:%1"):upper()
end

local function multiply_matrix()
  local size, matrix, sum = 14, {}, 0
  for row = 1, size do
    matrix[row] = {}
    for column = 1, size do matrix[row][column] = row / column end
  end
  for row = 1, size do
    for column = 1, size do
      for k = 1, size do sum = sum + matrix[row][k] * matrix[k][column] end
    end
  end
  return math.floor(sum)
end

local function compile_rule()
  local line = "if x % 3 == 1 then x = x * 5 + " .. math.random(99) .. " else x = x // 2 end "
  return load("local x = ... " .. line:rep(12) .. "return x")(7)
end

local kinds = {grow_tree, sort_scores, rewrite_text, multiply_matrix, compile_rule}
local bag = {}
for kind, request in ipairs(kinds) do
  for _ = 1, numbers[kind + 1] do bag[#bag + 1] = request end
end

local checksum = 0
for _ = 1, numbers[1] do checksum = (checksum + bag[math.random(#bag)]()) % 1000003 end
print(checksum)
