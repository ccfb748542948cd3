-- Usage: lua_driver lua_workload.lua ROUNDS SEED
-- Compiles chunks and works on strings, tables, objects and coroutines. Prints a checksum.
local rounds, seed = ...
local state = math.tointeger(seed)

local function random(limit)
    state = state * 6364136223846793005 + 1442695040888963407
    return (state >> 40) % limit + 1
end

local function compile()
    local source = string.format([[
        local total, items = %d, {a = 1, b = "two", %d, %d}
        local function step(n) return n %% 2 == 0 and n // 2 or 3 * n + 1 end
        for i = 1, %d do
            if i %% 3 == 0 then total = step(total) else total = total + items[1] * #items.b end
        end
        return total]], random(1000), random(50), random(50), random(12))
    return load(source)()
end

local function strings()
    local words = {}
    for i = 1, 12 do
        words[i] = string.format("%s%d=%x", ("k"):rep(random(4)), i, random(4096))
    end
    local text, total = table.concat(words, ", "), 0
    for key, value in text:gmatch("(%w+)=(%x+)") do
        total = total + #key:upper() + tonumber(value, 16)
    end
    return total + #text:gsub("%d+", "<%0>") + (text:find("kk", 1, true) or 0)
end

local function tables()
    local list, seen, total = {}, {}, 0
    for _ = 1, 24 do
        table.insert(list, random(100))
    end
    table.sort(list, function(left, right) return left > right end)
    for index, value in ipairs(list) do
        seen["n" .. value] = index
    end
    for _, index in pairs(seen) do
        total = total + index
    end
    return total + table.remove(list, 1)
end

local Vector = {}
Vector.__index = Vector
Vector.__add = function(a, b) return setmetatable({x = a.x + b.x, y = a.y + b.y}, Vector) end
function Vector:length() return math.sqrt(self.x * self.x + self.y * self.y) end

local function objects()
    local sum = setmetatable({x = 0.5, y = 0.25}, Vector)
    for _ = 1, 16 do
        sum = sum + {x = random(9), y = random(9) / 2}
    end
    return math.floor(sum:length())
end

local function coroutines()
    local total = 0
    for value in coroutine.wrap(function()
        for _ = 1, 6 do coroutine.yield(random(30)) end
    end) do
        local ok, result = pcall(function() return assert(value % 7 ~= 0) and value end)
        total = total + (ok and result or 1)
    end
    return total
end

local jobs, checksum = {compile, strings, tables, objects, coroutines}, 0
for _ = 1, math.tointeger(rounds) * #jobs do
    checksum = checksum * 31 + jobs[random(#jobs)]()
end
print(string.format("%s rounds, checksum %016x", rounds, checksum))
